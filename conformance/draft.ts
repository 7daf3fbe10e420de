// Observes tau-bench's airline traffic, drafts a policy from it, and replays it under the draft and the airline pack.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { Rig } from "../faults/support/rig.ts";
import type { JsonObject } from "../src/base/json/value.ts";
import { packagePath } from "../src/base/package.ts";
import { loadProfiles } from "../src/base/settings/load.ts";
import { type Gateway, messageReply, startGateway } from "../src/testing/index.ts";
import type { DiffReport } from "../src/workbench/ledger/diff.ts";
import { type AirlineRun, type PartResult, readAirline } from "./part.ts";

/** Those of tau-bench's tools that change its database, or end the conversation. */
const WRITES = /^(book|cancel|update|send|transfer)_/;

function countersign({ url, admin }: Gateway, ...args: string[]): Promise<{ ok: boolean; output: string }> {
  const env = { PATH: process.env.PATH, COUNTERSIGN_URL: url, COUNTERSIGN_KEY: admin.key };
  return new Promise((resolve) => {
    execFile(process.execPath, [packagePath("dist/cli/main.js"), ...args], { env }, (error, stdout, stderr) =>
      resolve({ ok: !error, output: stdout || stderr }),
    );
  });
}

/** Answers with the name of each call's tool. */
async function sendTraffic(gateway: Gateway, runs: AirlineRun[], tools: JsonObject[]): Promise<string[]> {
  const agent = await gateway.admin.newKey({ principal: "airline", roles: ["agent"], profile: "airline" });
  const calls: string[] = [];
  for (const { traj } of runs) {
    for (const [index, { tool_calls }] of traj.entries()) {
      if (!tool_calls?.length) continue;
      gateway.model.reset();
      gateway.model.reply(messageReply({ tool_calls }));
      await agent.chat({ messages: traj.slice(0, index), tools });
      calls.push(...tool_calls.map((call) => String((call.function as JsonObject).name)));
    }
  }
  // Closing waits for what is still being judged.
  await gateway.restart();
  return calls;
}

async function draftFrom(dataFolder: string, rig: Rig): Promise<PartResult> {
  const { runs, tools } = readAirline(dataFolder);
  const profiles = { airline: { mode: "observe", bindings: { "*": {} } } };
  // A generous time budget, so that no verdict depends on the clock.
  const gateway = await startGateway({ settings: { profiles, limits: { judge_ms: 10_000 } } });
  rig.defer(() => gateway.close());
  const calls = await sendTraffic(gateway, runs, tools);

  const [dir, bundle] = [join(rig.path, "draft"), join(rig.path, "draft.tar.gz")];
  const settings = join(dir, "countersign.yaml");
  let printed = "";
  for (const step of [
    ["init", dir, "--from-traffic"],
    ["build", dir, "--out", bundle],
    ["test", dir],
  ]) {
    const { ok, output } = await countersign(gateway, "policy", ...step);
    if (!ok) return { lines: [`policy ${step[0]} failed: ${output}`], ok };
    printed = output.trim().split("\n").at(-1) as string;
  }
  const bindings = loadProfiles(settings, {}).profiles.airline?.bindings ?? {};
  // From the traffic, so that a tool which the draft leaves out still counts.
  const called = [...new Set(calls)];
  const writes = called.filter((name) => WRITES.test(name));
  const asking = writes.filter((name) => bindings[name]?.verdict === "ask" || bindings[name]?.effect === "destroy");
  const lines = [
    `Draft: from ${calls.length} calls of ${called.length} tools. It builds, and its tests say: ${printed}`,
    `Draft: ${asking.length} of ${writes.length} writing tools always ask`,
  ];

  let ok = writes.length > 0 && asking.length === writes.length;
  const pack = packagePath("policies/examples/airline");
  const target = `(target all ${calls.length} judged, and some allowed)`;
  const candidates = {
    "the draft": [bundle, "--settings", settings],
    "the airline pack": [pack],
    both: [pack, "--settings", settings],
  };
  for (const [name, args] of Object.entries(candidates)) {
    const { output } = await countersign(gateway, "policy", "diff", ...args, "--json", "--judge-ms", "10000");
    const { unknown, observed }: DiffReport = JSON.parse(output);
    const { allowed, held, blocked } = observed;
    lines.push(
      `Diff under ${name}: ${allowed} allowed, ${held} held, ${blocked} blocked, ${unknown} unknown ${target}`,
    );
    ok &&= unknown === 0 && allowed + held + blocked === calls.length && allowed > 0;
  }
  return { lines, ok };
}

/** It runs the built command. */
export function draft(dataFolder: string): Promise<PartResult> {
  const rig = new Rig();
  return draftFrom(dataFolder, rig).finally(() => rig.close());
}
