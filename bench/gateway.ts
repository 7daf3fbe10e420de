// Requests a second through the gateway, beside the peer's plain pass-through in the same run.
//
//   npm run bench -- [--all] [--only NAME] [--store embedded|postgres] [--turns 9] [--seconds 1] [--connections 32]
//
// PostgreSQL is measured when TEST_POSTGRES_URL names a server on which databases may be made.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { packagePath } from "../src/base/package.ts";
import { table } from "../src/cli/output.ts";
import type { Client } from "../src/testing/client.ts";
import { buildBundle } from "../src/workbench/build.ts";
import type { FreshStore } from "../test/support/database.ts";
import type { Shape } from "./support/bodies.ts";
import { expectIn, type Load, type Measured, measure, together } from "./support/load.ts";
import { cpuMicroseconds, type Running } from "./support/processes.ts";
import { HEADLINE, OTHERS, requestsOf, type Scenario, setUpPolicy } from "./support/scenarios.ts";
import { PEER, startPeer, startServe, startUpstream } from "./support/servers.ts";
import { STORE_OPTION, withStore } from "./support/stores.ts";
import { bearer, MACHINE } from "./support/timings.ts";

const { values: options } = parseArgs({
  options: {
    all: { type: "boolean" },
    only: { type: "string", multiple: true },
    store: STORE_OPTION,
    seconds: { type: "string", default: "1" },
    turns: { type: "string", default: "9" },
    "warm-up": { type: "string", default: "10" },
    connections: { type: "string", default: "32" },
    "no-peer": { type: "boolean" },
  },
});

interface Result extends Measured {
  name: string;
  store: string;
  peer?: Measured | undefined;
}

interface Target extends Pick<Load, "next" | "check"> {
  server: Running;
}

const run = ({ server, ...load }: Target, seconds: number): Promise<Measured> =>
  measure(server, { ...load, connections: Number(options.connections), seconds });

/** In short turns, so that a machine whose speed drifts treats them alike. Each figure is of all the turns together. */
async function inTurns(targets: Target[]): Promise<Measured[]> {
  const runs = targets.map((target) => ({ target, turns: [] as Measured[], cpu: cpuMicroseconds(target.server.pid) }));
  for (let turn = 0; turn < Number(options.turns); turn++) {
    for (const { target, turns } of runs) turns.push(await run(target, Number(options.seconds)));
  }
  return runs.map(({ target, turns, cpu }) => together(turns, cpuMicroseconds(target.server.pid) - cpu));
}

/** Plain requests of the same size. It is sent no streams, since on Node 20.20 it answers each with a 500. */
function passThrough(peer: Running, upstream: Running, { tools, conversationBytes }: Shape = {}): Target {
  const headers = {
    authorization: "Bearer none",
    "x-portkey-provider": "openai",
    "x-portkey-custom-host": `${upstream.url}/v1`,
  };
  const next = requestsOf({ tools, conversationBytes, fields: () => ({ model: "calls" }) }, headers);
  return { server: peer, next, check: (text) => expectIn(text, '"finish_reason"') };
}

async function checkReceipts(admin: Client, answered: Set<string>): Promise<void> {
  for (let cursor: string | null = ""; cursor !== null && answered.size > 0; ) {
    const { body } = await admin.get(`/v1/receipts?limit=1000${cursor && `&cursor=${cursor}`}`);
    for (const { id } of body.items) answered.delete(id);
    cursor = body.next_cursor;
  }
  if (answered.size > 0) throw new Error(`${answered.size} answers have no receipt`);
}

async function measureGateway(
  upstream: Running,
  scenario: Scenario,
  store: FreshStore,
  peer?: Target,
): Promise<Measured[]> {
  const bundle = join(store.dataDir, "rules.tar.gz");
  if (scenario.rules) writeFileSync(bundle, await buildBundle(packagePath(scenario.rules)));
  const gateway = await startServe(store, upstream, {
    ...scenario.settings,
    ...(scenario.rules && { rules: { bundle } }),
  });
  try {
    const agent = await gateway.admin.newKey({ principal: "load", roles: ["agent"], profile: scenario.profile });
    await setUpPolicy(gateway.admin);
    await scenario.prepare?.(agent);
    const answered = new Set<string>();
    const check = (text: string): void => {
      expectIn(text, scenario.expect);
      // A copy, since a slice would keep the whole answer in memory.
      const id = /"receipt_id":("\w+")/.exec(text)?.[1];
      if (id) answered.add(JSON.parse(id));
      else if (!scenario.plain) throw new Error(`An answer names no receipt: ${text.slice(0, 2000)}`);
    };
    const target = { server: gateway, next: requestsOf(scenario, bearer(agent)), check };
    await run(target, Number(options["warm-up"]));
    // It has been idle meanwhile, and may not have seen bodies of this size.
    if (peer) await run(peer, Number(options["warm-up"]) / 3);
    const measured = await inTurns(peer ? [target, peer] : [target]);
    await checkReceipts(gateway.admin, answered);
    return measured;
  } finally {
    await gateway.stop();
  }
}

const every = [...HEADLINE, ...OTHERS];
const chosen = options.only ? every.filter(({ name }) => options.only?.includes(name)) : options.all ? every : HEADLINE;
const upstream = await startUpstream();
const results: Result[] = [];
const peer = options["no-peer"] ? undefined : await startPeer();
if (peer) {
  console.error(`Warming ${PEER}`);
  await run(passThrough(peer, upstream), Number(options["warm-up"]));
}
for (const scenario of chosen) {
  const { name } = scenario;
  for (const store of options.store) {
    console.error(`Measuring ${name} on ${store}`);
    const [ours, theirs] = await withStore(store, (fresh) =>
      measureGateway(upstream, scenario, fresh, peer && passThrough(peer, upstream, scenario)),
    );
    results.push({ ...(ours as Measured), name, store, peer: theirs });
    if (theirs) results.push({ ...theirs, name: "  Portkey", store: "" });
  }
}
await peer?.stop();
await upstream.stop();

console.log(`\n${MACHINE}, ${options.connections} connections\n`);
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
