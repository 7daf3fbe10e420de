// What one growing conversation adds to PostgreSQL's files, with their indexes, when every turn has a call.
//
//   npm run bench:storage -- [--turns 150] [--step 4]
//
// Each turn adds `step` recorded messages or results, of about 700 bytes each.
// It needs `opa`, TEST_POSTGRES_URL and CONFORMANCE_DATA.

import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { table } from "../src/cli/output.ts";
import { onServer } from "../test/support/database.ts";
import type { Traffic } from "./support/conversations.ts";
import { expectIn, measure } from "./support/load.ts";
import { HEADLINE, OTHERS, requestsOf } from "./support/scenarios.ts";
import { startServe, startUpstream } from "./support/servers.ts";
import { withStore } from "./support/stores.ts";
import { bearer } from "./support/timings.ts";

const { values: options } = parseArgs({
  options: { turns: { type: "string", default: "150" }, step: { type: "string", default: "4" } },
});

const NAMES = ["conversations", "conversations, results read", "conversations, observe", "conversations, ASK"];
/** Empty tables take a few pages each at their first rows, so the first conversation is not counted. */
const CONVERSATIONS = 6;
const SIZE = "select sum(pg_total_relation_size(relid))::float8 as bytes from pg_stat_user_tables";

const upstream = await startUpstream();
const results: { name: string; final: number; stored: number }[] = [];
for (const scenario of [...HEADLINE, ...OTHERS].filter(({ name }) => NAMES.includes(name))) {
  await withStore("postgres", async (store) => {
    const gateway = await startServe(store, upstream, scenario.settings, scenario.rules);
    const agent = await gateway.admin.newKey({ principal: "load", roles: ["agent"], profile: scenario.profile });
    const turns = Number(options.turns);
    const traffic: Traffic = { sizes: [0, 1_000_000], live: 1, turns, step: Number(options.step) };
    const request = requestsOf({ ...scenario, traffic }, bearer(agent));
    const sizes: { final: number; stored: number }[] = [];
    for (let count = 0; count < CONVERSATIONS; count++) {
      let final = 0;
      const next = (turn: number) => {
        const sent = turn < turns ? request(turn) : undefined;
        final = sent?.body?.length ?? final;
        return sent;
      };
      await measure(gateway, { connections: 1, seconds: 600, next, check: (text) => expectIn(text, scenario.expect) });
      // An observed call is stored after its answer.
      await delay(200);
      sizes.push({ final, stored: (await onServer(store.url, SIZE)).rows[0].bytes });
    }
    await gateway.stop();
    const counted = sizes.slice(1);
    results.push({
      name: scenario.name,
      final: counted.reduce((sum, { final }) => sum + final, 0) / counted.length,
      stored: ((sizes.at(-1)?.stored ?? 0) - (sizes[0]?.stored ?? 0)) / counted.length,
    });
  });
}
await upstream.stop();

console.log(
  table(results, {
    request: ({ name }) => name,
    "final KB": ({ final }) => (final / 1000).toFixed(0),
    "stored KB": ({ stored }) => (stored / 1000).toFixed(0),
    ratio: ({ final, stored }) => (stored / final).toFixed(1),
  }),
);
