// Observes tau-bench's airline traffic, drafts a policy from it, and replays it under the draft and the airline pack.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { Rig } from "../faults/support/rig.ts";
import type { JsonObject } from "../src/base/json/value.ts";
import { packagePath } from "../src/base/package.ts";
import { readText } from "../src/base/settings/file.ts";
import { loadProfiles } from "../src/base/settings/load.ts";
import { type Gateway, messageReply, startGateway } from "../src/testing/index.ts";
import type { DiffReport } from "../src/workbench/ledger/diff.ts";
import type { Message } from "./replay.ts";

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

/** Answers with the number of calls. */
async function sendTraffic(gateway: Gateway, dataFolder: string): Promise<number> {
  const read = <T>(name: string): T => JSON.parse(readText(join(dataFolder, "tau-bench", name)));
  const tools = read<JsonObject[]>("airline-tools.json");
  const agent = await gateway.admin.newKey({ principal: "airline", roles: ["agent"], profile: "airline" });
  let calls = 0;
  for (const { traj } of read<{ traj: Message[] }[]>("gpt-4o-airline.json")) {
    for (const [index, { tool_calls }] of traj.entries()) {
      if (!tool_calls?.length) continue;
      gateway.model.reset();
      gateway.model.reply(messageReply({ tool_calls }));
      await agent.chat({ messages: traj.slice(0, index), tools });
      calls += tool_calls.length;
    }
  }
  // Closing waits for what is still being judged.
  await gateway.restart();
  return calls;
}

async function draftFrom(dataFolder: string, rig: Rig): Promise<{ lines: string[]; ok: boolean }> {
  const profiles = { airline: { mode: "observe", bindings: { "*": {} } } };
  // A generous time budget, so that no verdict depends on the clock.
  const gateway = await startGateway({ settings: { profiles, limits: { judge_ms: 10_000 } } });
  rig.defer(() => gateway.close());
  const calls = await sendTraffic(gateway, dataFolder);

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
  const bindings = Object.entries(loadProfiles(settings, {}).profiles.airline?.bindings ?? {});
  const writes = bindings.filter(([name]) => WRITES.test(name));
  const asking = writes.filter(([, { verdict, effect }]) => verdict === "ask" || effect === "destroy");
  const lines = [
    `Draft: from ${calls} calls of ${bindings.length - 1} tools. It builds, and its tests say: ${printed}`,
    `Draft: ${asking.length} of ${writes.length} writing tools always ask`,
  ];

  let ok = writes.length > 0 && asking.length === writes.length;
  const pack = packagePath("policies/examples/airline");
  const candidates = {
    "the draft": [bundle, "--settings", settings],
    "the airline pack": [pack],
    both: [pack, "--settings", settings],
  };
  for (const [name, args] of Object.entries(candidates)) {
    const { output } = await countersign(gateway, "policy", "diff", ...args, "--json", "--judge-ms", "10000");
    const { unknown, observed }: DiffReport = JSON.parse(output);
    const { allowed, held, blocked } = observed;
    lines.push(`Diff under ${name}: ${allowed} allowed, ${held} held, ${blocked} blocked, ${unknown} unknown`);
    ok &&= unknown === 0 && allowed + held + blocked === calls;
  }
  return { lines, ok };
}

/** It runs the built command. */
export function draft(dataFolder: string): Promise<{ lines: string[]; ok: boolean }> {
  const rig = new Rig();
  return draftFrom(dataFolder, rig).finally(() => rig.close());
}
