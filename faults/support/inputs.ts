// Requests of a chosen size, and a gateway whose rules read every fact about them.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { toolSet } from "../../bench/support/bodies.ts";
import { packagePath } from "../../src/base/package.ts";
import { toolCall } from "../../src/testing/script.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { type Deployment, deploy } from "./deployment.ts";
import type { Rig } from "./rig.ts";

export const ASSESS = "/v1/tool-calls/assess";

/** Answers with its path. */
export async function bundleOfFacts(rig: Rig): Promise<string> {
  const bundle = join(rig.path, "rules.tar.gz");
  writeFileSync(bundle, await buildBundle(packagePath("bench/result-rules")));
  return bundle;
}

export async function deployWithFacts(rig: Rig): Promise<Deployment> {
  const bundle = await bundleOfFacts(rig);
  return deploy(rig, "embedded", { settings: { rules: { bundle }, limits: {} } });
}

export function refunds(count: number, order_id = "A-1"): object[] {
  return Array.from({ length: count }, () => toolCall("issue_refund", { order_id, amount: 5 }));
}

/** As it stands, it is an ACT. */
export function assessment(fields: object = {}): string {
  return JSON.stringify({ messages: [], tools: toolSet(0, 1), tool_calls: refunds(1), ...fields });
}

export function chat(fields: object = {}): string {
  const messages = [{ role: "user", content: "Refund 5 on order A-1" }];
  return JSON.stringify({ model: "scripted", messages, tools: toolSet(0, 1), ...fields });
}
