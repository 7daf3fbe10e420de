// Measures the gateway beside a peer in the same run, and prints the two together.

import { setTimeout as delay } from "node:timers/promises";
import { table } from "../../src/cli/output.ts";
import type { Client } from "../../src/testing/client.ts";
import { type Load, type Measured, measure, together } from "./load.ts";
import { cpuMicroseconds, type Running } from "./processes.ts";
import { MACHINE } from "./timings.ts";

export const LOAD_OPTIONS = {
  seconds: { type: "string", default: "1" },
  turns: { type: "string", default: "9" },
  "warm-up": { type: "string", default: "10" },
  connections: { type: "string", default: "32" },
} as const;

type LoadOptions = Record<keyof typeof LOAD_OPTIONS, string>;

export interface Comparison extends Measured {
  name: string;
  store: string;
  peer?: Measured | undefined;
}

export interface Target extends Pick<Load, "next" | "check"> {
  server: Running;
}

const run = ({ server, ...load }: Target, seconds: number, { connections }: LoadOptions): Promise<Measured> =>
  measure(server, { ...load, connections: Number(connections), seconds });

/** In short turns, so that a machine whose speed drifts treats them alike. Each figure is of all the turns together. */
export async function inTurns(targets: Target[], options: LoadOptions): Promise<Measured[]> {
  // They warm up in turns too, since V8 drops the compiled code of a process that has been idle for some seconds.
  for (let second = 0; second < Number(options["warm-up"]); second++) {
    for (const target of targets) await run(target, 1, options);
  }
  const runs = targets.map((target) => ({ target, turns: [] as Measured[], cpu: cpuMicroseconds(target.server.pid) }));
  for (let turn = 0; turn < Number(options.turns); turn++) {
    for (const { target, turns } of runs) turns.push(await run(target, Number(options.seconds), options));
  }
  return runs.map(({ target, turns, cpu }) => together(turns, cpuMicroseconds(target.server.pid) - cpu));
}

export async function checkReceipts(admin: Client, answered: Set<string>): Promise<void> {
  for (let cursor: string | null = ""; cursor !== null && answered.size > 0; ) {
    const { body } = await admin.get(`/v1/receipts?limit=1000${cursor && `&cursor=${cursor}`}`);
    for (const { id } of body.items) answered.delete(id);
    cursor = body.next_cursor;
  }
  if (answered.size > 0) throw new Error(`${answered.size} answers have no receipt`);
}

/** An observed call is judged after its answer has left, and not at all if too many wait. */
export async function checkObserved(admin: Client, answers: number): Promise<void> {
  await delay(1000);
  const { outcomes } = (await admin.get("/v1/receipts/counts")).body;
  const receipts = outcomes[0]?.count ?? 0;
  if (receipts !== answers) throw new Error(`${answers} observed answers have ${receipts} receipts`);
}

export function printComparisons(results: Comparison[], { connections }: LoadOptions): void {
  console.log(`\n${MACHINE}, ${connections} connections\n`);
  console.log(
    table(results, {
      request: ({ name }) => name,
      store: ({ store }) => store,
      "req/s": ({ perSecond }) => perSecond.toFixed(0),
      "× peer": ({ perSecond, peer }) => peer && (perSecond / peer.perSecond).toFixed(2),
      "p50 ms": ({ p50 }) => p50.toFixed(1),
      "p99 ms": ({ p99 }) => p99.toFixed(1),
      "cpu us": ({ cpuMicroseconds }) => cpuMicroseconds.toFixed(0),
      mb: ({ megabytes }) => megabytes.toFixed(0),
    }),
  );
}
