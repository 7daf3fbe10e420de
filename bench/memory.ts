// The cost of memory: retrieval in large scopes, an empty scope, a cold one, and heap with many scopes.
//
//   npm run bench:memory -- [--quick]
//
// It runs on the embedded store, or on PostgreSQL with TEST_STORE=postgres and TEST_POSTGRES_URL.

import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { createLog } from "../src/base/log.ts";
import { Meters } from "../src/base/meters.ts";
import { parseSettings } from "../src/base/settings/load.ts";
import { table } from "../src/cli/output.ts";
import { ensureDefaultCollection } from "../src/identity/collections.ts";
import type { ExactScope } from "../src/memory/memory.ts";
import { type MemoryModule, openMemory } from "../src/memory/module.ts";
import type { Draft } from "../src/memory/state/write.ts";
import { openBus } from "../src/store/bus.ts";
import { Clock } from "../src/store/clock.ts";
import { openDatabase } from "../src/store/database.ts";
import { Upstream } from "../src/upstream/upstream.ts";
import { freshStore } from "../test/support/database.ts";
import { percentile } from "./support/load.ts";

const LARGE = process.argv.includes("--quick") ? 20_000 : 100_000;
const VOCABULARY = 30_000;
const SPEAKERS = ["Customer", "Adviser"];

let seed = 1;
function random(): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}

/** By Zipf's law, without the 20 commonest words, which would be function words. */
const words = (count: number): string =>
  Array.from({ length: count }, () => `w${Math.floor(20 * (VOCABULARY / 20) ** random()).toString(36)}0`).join(" ");

const scopeOf = (user_id: string): ExactScope => ({
  tenant: "default",
  collection_id,
  user_id,
  agent_id: null,
});

/** Sessions of 20 turns between two speakers, an hour apart. */
const turn = (scope: ExactScope, n: number): Draft => ({
  ...scope,
  content: `${SPEAKERS[n % 2]}: ${words(8 + Math.floor(16 * random()))}${n % 3 === 0 ? "?" : "."}`,
  session_id: `session-${Math.floor(n / 20)}`,
  occurred_at: new Date(Date.UTC(2024, 0, 1, Math.floor(n / 20))),
});

/** Each names a speaker, so it touches half of the scope. Some name a date, and some have two parts. */
const question = (n: number): string =>
  `What did the ${SPEAKERS[n % 2]} say of ${words(4)}${["", " in March 2024", ` and ${words(3)}`][n % 3]}?`;

async function fill({ memories }: MemoryModule, count: number, draft: (n: number) => Draft): Promise<void> {
  for (let at = 0; at < count; at += 1000) await memories.add(Array.from({ length: 1000 }, (_, n) => draft(at + n)));
}

/** Milliseconds at the median and the 99th percentile, after a warm-up. */
async function timed(runs: number, work: (n: number) => Promise<unknown>): Promise<[number, number]> {
  const times: number[] = [];
  for (let n = 0; n < 1.2 * runs; n++) {
    const started = performance.now();
    await work(n);
    times.push(performance.now() - started);
  }
  const warm = times.slice(-runs);
  return [percentile(warm, 0.5), percentile(warm, 0.99)];
}

function heapMb(): number {
  if (!globalThis.gc) throw new Error("Run node with --expose-gc.");
  globalThis.gc();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

const log = createLog("warn");
const store = await freshStore();
const database = await openDatabase({ ...store, log });
const collection_id = await ensureDefaultCollection(database.db, "default");
const rows: string[][] = [];

async function withMemory(given: object, work: (memory: MemoryModule) => Promise<void>): Promise<void> {
  const settings = parseSettings({ memory: given });
  const upstream = new Upstream({ settings, log });
  const clock = await Clock.open(database.db);
  const memory = await openMemory({
    meters: new Meters(),
    database,
    clock,
    bus: await openBus({ log }),
    upstream,
    settings,
    log,
  });
  await work(memory).finally(memory.close);
}

async function largeScope(memory: MemoryModule, count: number, target: string): Promise<void> {
  const scope = scopeOf(`large-${count}`);
  const size = `${count.toLocaleString("en")} memories`;
  await fill(memory, count, (n) => turn(scope, n));
  const before = heapMb();
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  stalls.enable();
  const started = performance.now();
  const index = await memory.indexes.open(scope);
  const seconds = (performance.now() - started) / 1000;
  stalls.disable();
  const waits = `${(stalls.percentile(99) / 1e6).toFixed(1)} ms at p99, ${(stalls.max / 1e6).toFixed(0)} ms at most`;
  rows.push([`Cold load, ${size}`, `${seconds.toFixed(2)} s; others wait ${waits}`, "no stall"]);
  rows.push([
    `Heap, ${size}`,
    `${(heapMb() - before).toFixed(0)} MB, counted as ${(index.bytes / 2 ** 20).toFixed(0)}`,
    "",
  ]);
  const [p50, p99] = await timed(300, (n) => memory.recaller.recall(scope, question(n), "soft", {}));
  rows.push([`Recall, ${size}`, `${p50.toFixed(2)} ms at p50, ${p99.toFixed(2)} at p99`, target]);
}

async function emptyScopes({ recaller }: MemoryModule): Promise<void> {
  const runs = 100_000;
  const client = database.db.$client;
  const query = client.query;
  let queries = 0;
  // The scan of scopes at start-up.
  await delay(1000);
  client.query = (...given) => {
    queries++;
    return query.apply(client, given);
  };
  const [p50] = await timed(runs, (n) =>
    recaller.recall(scopeOf(`new-${n}`), "Why is the api service slow?", "soft", {}),
  );
  client.query = query;
  rows.push([
    "Recall, a new user each time",
    `${(p50 * 1000).toFixed(1)} µs; ${queries} queries in all, with polls`,
    "no query",
  ]);
}

async function manyScopes(memory: MemoryModule): Promise<void> {
  await fill(memory, LARGE, (n) => turn(scopeOf(`small-${n}`), n));
  const before = heapMb();
  const grown: string[] = [];
  for (let at = 0; at < LARGE; at += 100) {
    await Promise.all(Array.from({ length: 100 }, (_, n) => memory.indexes.open(scopeOf(`small-${at + n}`))));
    if ((at + 100) % (LARGE / 4) === 0) grown.push((heapMb() - before).toFixed(0));
  }
  rows.push([
    `Heap after each quarter of ${LARGE.toLocaleString("en")} scopes`,
    `${grown.join(", ")} MB`,
    "cache_mb: 32",
  ]);
}

try {
  await withMemory({}, async (memory) => {
    await largeScope(memory, 10_000, "under 5 ms");
    await largeScope(memory, LARGE, "under 25 ms at 100,000");
    await emptyScopes(memory);
  });
  await withMemory({ cache_mb: 32 }, manyScopes);
  console.log(table(rows, { Measure: (row) => row[0], Result: (row) => row[1], Target: (row) => row[2] }));
} finally {
  await database.close();
  await store.remove();
}
