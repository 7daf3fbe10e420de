// Under steady mixed traffic, neither memory nor the write-ahead log keeps growing.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { sentence } from "../../bench/support/bodies.ts";
import { percentile } from "../../bench/support/load.ts";
import { megabytes } from "../../bench/support/processes.ts";
import { audit } from "../support/audit.ts";
import { BATCH, bulkyBatch } from "../support/bulk.ts";
import { type Deployment, deploy, type Store } from "../support/deployment.ts";
import type { Figures, Rig } from "../support/rig.ts";
import type { Sender } from "../support/sender.ts";
import { Traffic } from "../support/traffic.ts";

const SEGMENT_MB = 16;
/** From the middle third of the run to the last. The first is the warm-up. */
const MEMORY_GROWTH = 1.1;

const segmentsIn = (wal: string): string[] => readdirSync(wal).filter((name) => /^[0-9A-F]{24}$/.test(name));

/** Stores, searches and erases an end user's memories, so that the log is reused several times in a run. */
async function churn(sender: Sender, { agent }: Deployment, seed: number): Promise<void> {
  const user_id = `visitor-${seed}`;
  const stored = await sender.send(agent, "POST", BATCH, bulkyBatch(user_id));
  const found = await sender.send(agent, "POST", "/v1/search", { query: sentence(seed, 12), user_id });
  const deleted = await sender.send(agent, "DELETE", `/v1/memories?user_id=${user_id}`);
  for (const { status, text } of [stored, found, deleted]) assert(status < 300, text);
}

export async function soak(rig: Rig, store: Store, minutes: number): Promise<Figures> {
  const deployment = await deploy(rig, store);
  const { replicas, wal } = deployment;
  const traffic = new Traffic(rig, deployment, { clients: 10, everyMs: 1000 });
  const samples: { memory: number; log: number }[] = [];
  const seen = new Set<string>();
  const start = performance.now();
  for (let minute = 1; minute <= minutes; minute++) {
    while (performance.now() - start < minute * 60_000) {
      await Promise.all([churn(traffic.sender, deployment, samples.length), delay(1000)]);
      traffic.check();
      const segments = segmentsIn(wal);
      for (const name of segments) seen.add(name);
      const memory = Math.max(...replicas.map(({ pid }) => megabytes(pid)));
      samples.push({ memory, log: segments.length * SEGMENT_MB });
    }
    const { memory = 0, log } = samples.at(-1) ?? {};
    console.log(`  minute ${minute}: memory ${Math.round(memory)} MB, write-ahead log ${log} MB`);
  }
  const thirds = [0, 1, 2].map((at) => samples.slice((at * samples.length) / 3, ((at + 1) * samples.length) / 3));
  const median = (values: number[]): number => Math.round(percentile(values, 0.5));
  const memory = thirds.map((third) => median(third.map((sample) => sample.memory))) as [number, number, number];
  const log = thirds.map((third) => Math.max(...third.map((sample) => sample.log))) as [number, number, number];
  const reused = (seen.size - segmentsIn(wal).length) * SEGMENT_MB;
  assert(memory[2] <= memory[1] * MEMORY_GROWTH, `Memory keeps growing: ${memory.join(", ")} MB.`);
  assert(log[2] <= log[1] + SEGMENT_MB, `The write-ahead log keeps growing: ${log.join(", ")} MB.`);
  assert(reused > 0, "No part of the write-ahead log was reused. It takes a run of five minutes or more.");
  assert.deepEqual(traffic.sender.failures, []);
  return {
    "requests, none failed": traffic.sender.attempts.length,
    "median memory by third, MB": memory.join(", "),
    "largest write-ahead log by third, MB": log.join(", "),
    "write-ahead log reused or removed, MB": reused,
    ...(await audit(rig, deployment, traffic)),
  };
}
