// Measures subscribe on `countersign serve`: feed to push, the cost of open streams, and what churn leaves behind.

import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { credentials, Metadata, makeClientConstructor, type ServiceDefinition } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { packagePath } from "../src/base/package.ts";
import { freshStore } from "../test/support/database.ts";
import { percentile } from "./support/load.ts";
import { cpuMicroseconds, freePort, megabytes } from "./support/processes.ts";
import { startServe, startUpstream } from "./support/servers.ts";

const count = (initial: number) => ({ type: "string", default: String(initial) }) as const;
const options = { memories: count(10_000), feeds: count(4000), open: count(2000), churn: count(50_000) };
const { values } = parseArgs({ options });
const [MEMORIES = 0, FEEDS = 0, OPEN = 0, CHURN = 0] = Object.keys(options).map((name) => Number(values[name]));
const VOCABULARY = 20_000;
const AT_ONCE = 200;
const ROUNDS = 5;

let seed = 1;
/** Word frequencies fall as in real text: the commonest is in more than a third of the memories. */
function word(): string {
  seed = (seed * 48_271) % 2_147_483_647;
  return `w${Math.floor(VOCABULARY ** (seed / 2_147_483_647))}`;
}
const words = (length: number): string => Array.from({ length }, word).join(" ");
const facts = Array.from({ length: MEMORIES }, (_, at) => `${words(7)} n${at}`);

process.env.BENCH_NODE_OPTIONS = `--expose-gc --require ${JSON.stringify(packagePath("bench/support/heap.cjs"))}`;
const [store, upstream, grpc_port] = await Promise.all([freshStore(), startUpstream(), freePort()]);
const gateway = await startServe(store, upstream, { grpc_port });
const agent = await gateway.admin.newKey({ principal: "bench", roles: ["agent"] });
const authorization = `Bearer ${agent.key}`;
const metadata = Metadata.fromHttp2Headers({ authorization });
const definitions = loadSync(packagePath("schemas/subscribe.proto"), { keepCase: true, longs: Number });
const Service = makeClientConstructor(definitions["hebbs.v1.SubscribeService"] as ServiceDefinition, "Subscribe");
const client = new Service(`127.0.0.1:${grpc_port}`, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });

async function openGrpc() {
  const call = client.Subscribe(metadata).on("error", () => {});
  call.write({ entity_id: "user-1" });
  const [{ subscription_id }] = await once(call, "data");
  return { call, subscription_id, drop: () => call.cancel() };
}

async function openSse() {
  const headers = { authorization, "content-type": "application/json" };
  const call = request(`${gateway.url}/v1/subscribe`, { method: "POST", headers, agent: false });
  const [response] = await once(call.end('{"entity_id":"user-1"}'), "response");
  if (response.statusCode !== 200) throw new Error(`Subscribing answered ${response.statusCode}`);
  await once(response, "data");
  response.on("error", () => {});
  return { drop: () => call.socket?.resetAndDestroy() };
}

/** Each feed is a sentence that holds one memory. The clock stops when that memory arrives. */
async function feedToPush(how: "stream" | "Feed"): Promise<void> {
  const times: number[] = [];
  const cpu = cpuMicroseconds(gateway.pid);
  let pushes = 0;
  for (let at = 0; at < FEEDS; ) {
    const { call, subscription_id, drop } = await openGrpc();
    const seen = new Set<string>();
    call.on("data", ({ memory: { content } }) => seen.add(content) && call.emit(content));
    for (const end = Math.min(FEEDS, at + 200); at < end; at++) {
      const fact = facts[(at * 7919) % MEMORIES];
      if (seen.has(`User ${fact}`)) continue;
      const text = `The customer said ${words(2)} and then ${fact}.`;
      const pushed = once(call, `User ${fact}`, { signal: AbortSignal.timeout(10_000) });
      const started = performance.now();
      if (how === "stream") call.write({ text });
      else client.Feed({ subscription_id, text }, metadata, () => {});
      await pushed;
      times.push(performance.now() - started);
    }
    pushes += seen.size;
    drop();
  }
  const warm = times.slice(times.length / 10);
  const at = (share: number): string => `${percentile(warm, share).toFixed(2)} ms`;
  const each = (total: number): string => (total / times.length).toFixed(1);
  const cost = `${each(pushes)} pushes and ${each(cpuMicroseconds(gateway.pid) - cpu)} µs of gateway CPU a feed`;
  console.log(`feed to push by ${how}, ${MEMORIES} memories: p50 ${at(0.5)}, p99 ${at(0.99)} (${cost})`);
}

/** In MB, after a collection. */
async function footprint(): Promise<{ heap: number; resident: number }> {
  const file = join(store.dataDir, "heap");
  await delay(300);
  rmSync(file, { force: true });
  process.kill(gateway.pid, "SIGUSR2");
  while (!existsSync(file) || readFileSync(file).length === 0) await delay(20);
  return { heap: Number(readFileSync(file, "utf8")) / 2 ** 20, resident: megabytes(gateway.pid) };
}

type Opener = () => Promise<{ drop(): unknown }>;
const some = (open: Opener) => Promise.all(Array.from({ length: AT_ONCE }, open));

async function holdOpen(name: string, open: Opener): Promise<void> {
  const before = await footprint();
  const streams = [];
  while (streams.length < OPEN) streams.push(...(await some(open)));
  const after = await footprint();
  const more = (field: keyof typeof after): string => `${field} ${(after[field] - before[field]).toFixed(1)} MB`;
  console.log(`${streams.length} open over ${name} add: ${more("heap")}, ${more("resident")}`);
  for (const { drop } of streams) drop();
}

async function churn(): Promise<void> {
  for (let round = 0, done = 0; round <= ROUNDS; round++) {
    for (; done < (CHURN * round) / ROUNDS; done += 2 * AT_ONCE)
      for (const open of [openGrpc, openSse]) for (const { drop } of await some(open)) drop();
    const { heap, resident } = await footprint();
    console.log(`after ${done} opened and dropped: heap ${heap.toFixed(1)} MB, resident ${resident.toFixed(0)} MB`);
  }
}

try {
  for (let at = 0; at < MEMORIES; at += 1000) {
    const memories = facts.slice(at, at + 1000).map((fact) => ({ content: `User ${fact}` }));
    const { status, text } = await agent.post("/v1/memories/batch", { entity_id: "user-1", memories });
    if (status !== 201) throw new Error(text);
  }
  await feedToPush("stream");
  await feedToPush("Feed");
  await holdOpen("gRPC", openGrpc);
  await holdOpen("SSE", openSse);
  await churn();
} finally {
  client.close();
  await Promise.all([gateway.stop(), upstream.stop()]);
  await store.remove();
}
