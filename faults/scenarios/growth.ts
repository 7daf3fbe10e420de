// At ten and a hundred times the usual size, a request's processor time and memory grow no more than in proportion.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { conversation, sentence, toolSet } from "../../bench/support/bodies.ts";
import { measure } from "../../bench/support/load.ts";
import { megabytes } from "../../bench/support/processes.ts";
import { table } from "../../src/cli/output.ts";
import { callsReply } from "../../src/testing/script.ts";
import { BATCH } from "../support/bulk.ts";
import type { Deployment } from "../support/deployment.ts";
import { ASSESS, assessment, chat, deployWithFacts, refunds } from "../support/inputs.ts";
import type { Figures, Rig } from "../support/rig.ts";
import { CHAT } from "../support/traffic.ts";

/** Ten times the size may cost twice that, for noise. Work that is quadratic would cost a hundred times. */
const MOST = 20;
/** The heap grows in steps, so a smaller rise says nothing. */
const NOISE_MB = 10;

interface Dimension {
  name: string;
  usual: number;
  path: string;
  body(size: number): string;
  expect?: string;
}

const DIMENSIONS: Dimension[] = [
  { name: "conversation, KB", usual: 20, path: CHAT, body: (size) => chat({ messages: conversation(0, size * 1000) }) },
  { name: "tools", usual: 5, path: CHAT, body: (size) => chat({ tools: toolSet(0, size) }) },
  { name: "calls", usual: 5, path: ASSESS, body: (size) => assessment({ tool_calls: refunds(size) }) },
  {
    name: "arguments, KB",
    usual: 2,
    path: ASSESS,
    body: (size) => assessment({ tool_calls: refunds(1, sentence(1, size * 200).slice(0, size * 1000)) }),
  },
  {
    name: "memories in a batch",
    usual: 10,
    path: BATCH,
    expect: "memory_ids",
    body: (size) => {
      const memories = Array.from({ length: size }, (_, at) => ({ content: sentence(at, 20) }));
      return JSON.stringify({ user_id: "user-123", memories });
    },
  },
];

async function costOf({ replicas: [replica], agent, model }: Deployment, of: Dimension, size: number, seconds: number) {
  const headers = { authorization: `Bearer ${agent.key}`, "content-type": "application/json" };
  const request = { path: of.path, headers, body: Buffer.from(of.body(size)) };
  const check = (text: string): void => {
    model.reset();
    assert(text.includes(of.expect ?? '"verdict":"ACT"'), text.slice(0, 1000));
  };
  const load = { connections: 1, next: () => request, check };
  // Sets the process's peak memory back to what it has now.
  writeFileSync(`/proc/${replica.pid}/clear_refs`, "5");
  const before = megabytes(replica.pid);
  await measure(replica, { ...load, seconds: seconds / 2 });
  const { cpuMicroseconds, p50 } = await measure(replica, { ...load, seconds });
  return { name: of.name, size, cpu: cpuMicroseconds / 1000, p50, rise: megabytes(replica.pid, "VmHWM") - before };
}

export async function growth(rig: Rig, seconds: number): Promise<Figures> {
  const deployment = await deployWithFacts(rig);
  deployment.model.respond = () => callsReply(...refunds(1));
  const costs = [];
  for (const dimension of DIMENSIONS) {
    for (const times of [1, 10, 100]) costs.push(await costOf(deployment, dimension, dimension.usual * times, seconds));
  }
  console.log(
    table(costs, {
      input: ({ name }) => name,
      size: ({ size }) => size,
      "median ms": ({ p50 }) => p50.toFixed(1),
      "processor ms": ({ cpu }) => cpu.toFixed(1),
      "rise in peak memory, MB": ({ rise }) => Math.round(rise),
    }),
  );
  let steepest = 0;
  for (const [at, { name, size, cpu, rise }] of costs.entries()) {
    const smaller = costs[at - 1];
    if (smaller?.name !== name) continue;
    assert(cpu <= smaller.cpu * MOST, `Time grows out of proportion at ${size} (${name}).`);
    assert(rise <= Math.max(smaller.rise, NOISE_MB) * MOST, `Memory grows out of proportion at ${size} (${name}).`);
    steepest = Math.max(steepest, cpu / smaller.cpu);
  }
  return { "most that ten times the size multiplied processor time by": steepest.toFixed(1) };
}
