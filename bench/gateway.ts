// Requests a second through the gateway, beside the peer's plain pass-through in the same run.
//
//   npm run bench -- [--all] [--only NAME] [--store embedded|postgres] [--turns 9] [--seconds 1] [--connections 32]
//
// With `--direct`, the upstream itself takes the place of the peer, which shows what the gateway adds.
// PostgreSQL is measured when TEST_POSTGRES_URL names a server on which databases may be made.
// The conversations are made of the public data in CONFORMANCE_DATA.

import { parseArgs } from "node:util";
import type { FreshStore } from "../test/support/database.ts";
import {
  type Comparison,
  checkObserved,
  checkReceipts,
  inTurns,
  LOAD_OPTIONS,
  printComparisons,
  type Target,
} from "./support/compare.ts";
import { expectIn, type Measured } from "./support/load.ts";
import type { Running } from "./support/processes.ts";
import { HEADLINE, OTHERS, requestsOf, type Scenario, setUpPolicy } from "./support/scenarios.ts";
import { startPeer, startServe, startUpstream } from "./support/servers.ts";
import { STORE_OPTION, withStore } from "./support/stores.ts";
import { bearer } from "./support/timings.ts";

const { values: options } = parseArgs({
  options: {
    all: { type: "boolean" },
    only: { type: "string", multiple: true },
    store: STORE_OPTION,
    ...LOAD_OPTIONS,
    "no-peer": { type: "boolean" },
    direct: { type: "boolean" },
  },
});

/** Plain requests of the same size. It is sent no streams, since on Node 20.20 it answers each with a 500. */
function passThrough(peer: Running, upstream: Running, { tools, traffic }: Partial<Scenario> = {}): Target {
  const headers = {
    authorization: "Bearer none",
    "x-portkey-provider": "openai",
    "x-portkey-custom-host": `${upstream.url}/v1`,
  };
  const next = requestsOf({ tools, traffic, fields: () => ({ model: "calls" }) }, headers);
  return { server: peer, next, check: (text) => expectIn(text, '"finish_reason"') };
}

async function measureGateway(
  upstream: Running,
  scenario: Scenario,
  store: FreshStore,
  peer?: Target,
): Promise<Measured[]> {
  const gateway = await startServe(store, upstream, scenario.settings, scenario.rules);
  try {
    const agent = await gateway.admin.newKey({ principal: "load", roles: ["agent"], profile: scenario.profile });
    await setUpPolicy(gateway.admin);
    await scenario.prepare?.(agent);
    const answered = new Set<string>();
    let answers = 0;
    const check = (text: string): void => {
      expectIn(text, scenario.expect);
      answers++;
      // A copy, since a slice would keep the whole answer in memory.
      const id = /"receipt_id":("\w+")/.exec(text)?.[1];
      if (id) answered.add(JSON.parse(id));
      else if (!scenario.plain) throw new Error(`An answer names no receipt: ${text.slice(0, 2000)}`);
    };
    const target = { server: gateway, next: requestsOf(scenario, bearer(agent)), check };
    const measured = await inTurns(peer ? [target, peer] : [target], options);
    await checkReceipts(gateway.admin, answered);
    if (scenario.observed) await checkObserved(gateway.admin, answers);
    return measured;
  } finally {
    await gateway.stop();
  }
}

const every = [...HEADLINE, ...OTHERS];
const chosen = options.only ? every.filter(({ name }) => options.only?.includes(name)) : options.all ? every : HEADLINE;
const upstream = await startUpstream();
const results: Comparison[] = [];
const peer = options["no-peer"] ? undefined : options.direct ? upstream : await startPeer();
for (const scenario of chosen) {
  const { name } = scenario;
  for (const store of options.store) {
    console.error(`Measuring ${name} on ${store}`);
    const [ours, theirs] = await withStore(store, (fresh) =>
      measureGateway(upstream, scenario, fresh, peer && passThrough(peer, upstream, scenario)),
    );
    results.push({ ...(ours as Measured), name, store, peer: theirs });
    if (theirs) results.push({ ...theirs, name: options.direct ? "  direct" : "  Portkey", store: "" });
  }
}
await peer?.stop();
await upstream.stop();

printComparisons(results, options);
