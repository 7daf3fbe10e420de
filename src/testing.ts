// `countersign/testing`

export * from "./testing/index.ts";
export { loadPolicy, type Policy, type PolicyOptions } from "./workbench/policy.ts";
