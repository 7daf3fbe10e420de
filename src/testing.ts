// `countersign/testing`

export * from "./testing/index.ts";
export { type LoadedPolicy, loadPolicy, type PolicyOptions } from "./workbench/policy.ts";
