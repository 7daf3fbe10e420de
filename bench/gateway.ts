// Requests a second through the gateway, beside the peer's plain pass-through in the same run.
//
//   npm run bench -- [--all] [--only NAME] [--store embedded|postgres] [--seconds 10] [--connections 32]
//
// PostgreSQL is measured when TEST_POSTGRES_URL names a server on which databases may be made.

import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { table } from "../src/cli/table.ts";
import { packagePath } from "../src/paths.ts";
import type { Client } from "../src/testing/client.ts";
import { buildBundle } from "../src/workbench/build.ts";
import { freshEmbedded, freshPostgres } from "../test/support/database.ts";
import { type Load, type Measured, measure } from "./support/load.ts";
import type { Running } from "./support/processes.ts";
import { HEADLINE, OTHERS, requestsOf, type Scenario } from "./support/scenarios.ts";
import { PEER, startPeer, startServe, startUpstream } from "./support/servers.ts";

const { values: options } = parseArgs({
  options: {
    all: { type: "boolean" },
    only: { type: "string", multiple: true },
    store: {
      type: "string",
      multiple: true,
      default: process.env.TEST_POSTGRES_URL ? ["postgres", "embedded"] : ["embedded"],
    },
    seconds: { type: "string", default: "10" },
    "warm-up": { type: "string", default: "6" },
    connections: { type: "string", default: "32" },
    "no-peer": { type: "boolean" },
  },
});

interface Result extends Measured {
  name: string;
  store: string;
  peer?: Measured | undefined;
}

const PEER_FIELDS: Record<string, object> = {
  calls: { model: "calls" },
  "text stream": { model: "text", stream: true },
};

async function warmAndMeasure(server: Running, load: Pick<Load, "next" | "check">): Promise<Measured> {
  const connections = Number(options.connections);
  await measure(server, { ...load, connections, seconds: Number(options["warm-up"]) });
  return measure(server, { ...load, connections, seconds: Number(options.seconds) });
}

function expecting(expected: string): Load["check"] {
  return (text) => {
    if (!text.includes(expected)) throw new Error(`An answer lacks ${expected}: ${text.slice(0, 2000)}`);
  };
}

async function measurePeer(upstream: Running, name: string): Promise<Result> {
  const peer = await startPeer();
  const headers = {
    authorization: "Bearer none",
    "x-portkey-provider": "openai",
    "x-portkey-custom-host": `${upstream.url}/v1`,
  };
  const next = requestsOf({ fields: () => PEER_FIELDS[name] ?? {} }, headers);
  const measured = await warmAndMeasure(peer, { next, check: expecting('"finish_reason"') }).finally(peer.stop);
  return { ...measured, name: `Portkey, ${name}`, store: "" };
}

async function checkReceipts(admin: Client, answered: Set<string>): Promise<void> {
  for (let cursor: string | null = ""; cursor !== null && answered.size > 0; ) {
    const { body } = await admin.get(`/v1/receipts?limit=1000${cursor && `&cursor=${cursor}`}`);
    for (const { id } of body.items) answered.delete(id);
    cursor = body.next_cursor;
  }
  if (answered.size > 0) throw new Error(`${answered.size} answers have no receipt`);
}

async function measureGateway(upstream: Running, scenario: Scenario, kind: string): Promise<Measured> {
  const store = await (kind === "postgres" ? freshPostgres() : freshEmbedded());
  const bundle = join(store.dataDir, "rules.tar.gz");
  if (scenario.rules) writeFileSync(bundle, await buildBundle(packagePath(scenario.rules)));
  const gateway = await startServe(store, upstream, scenario.rules ? { rules: { bundle } } : {});
  try {
    const agent = await gateway.admin.newKey({ principal: "load", roles: ["agent"], profile: scenario.profile });
    await scenario.prepare?.(agent, gateway.admin);
    const answered = new Set<string>();
    const isExpected = expecting(scenario.expect);
    const check = (text: string): void => {
      isExpected(text);
      // A copy, since a slice would keep the whole answer in memory.
      const id = /"receipt_id":("\w+")/.exec(text)?.[1];
      if (id) answered.add(JSON.parse(id));
    };
    const measured = await warmAndMeasure(gateway, {
      next: requestsOf(scenario, { authorization: `Bearer ${agent.key}` }),
      check,
    });
    await checkReceipts(gateway.admin, answered);
    return measured;
  } finally {
    await gateway.stop();
    await store.remove();
  }
}

const every = [...HEADLINE, ...OTHERS];
const chosen = options.only ? every.filter(({ name }) => options.only?.includes(name)) : options.all ? every : HEADLINE;
const upstream = await startUpstream();
const results: Result[] = [];
const peers = new Map<string | undefined, Result>();
for (const scenario of chosen) {
  const { name, peer } = scenario;
  if (peer && !peers.has(peer) && !options["no-peer"]) {
    console.error(`Measuring ${PEER}: ${peer}`);
    peers.set(peer, await measurePeer(upstream, peer));
  }
  for (const store of options.store) {
    console.error(`Measuring ${name} on ${store}`);
    results.push({ ...(await measureGateway(upstream, scenario, store)), name, store, peer: peers.get(peer) });
  }
}
await upstream.stop();

console.log(`\nNode ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, ${options.connections} connections\n`);
console.log(
  table([...peers.values(), ...results], {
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
