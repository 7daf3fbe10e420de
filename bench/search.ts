// The time of a receipt search in a large ledger.
//
//   npm run bench:search -- [--store embedded|postgres] [--receipts 1000000] [--seconds 1]
//
// The receipts span a year, and the older ones have lost their details, as retention leaves them. They are copies of
// three real ones, so their signatures are of the right size but do not verify.

import { parseArgs } from "node:util";
import { type SQL, sql } from "drizzle-orm";
import type { Client } from "../src/testing/client.ts";
import { conversation, toolSet } from "./support/bodies.ts";
import { startServe, startUpstream } from "./support/servers.ts";
import { COMMON_TOOL, DAY_MS, draw, fill, RARE_TOOL, STORE_OPTION, withStore } from "./support/stores.ts";
import { bodyOf, printTimings, timeReads } from "./support/timings.ts";

const { values: options } = parseArgs({
  options: {
    store: STORE_OPTION,
    receipts: { type: "string", default: "1000000" },
    seconds: { type: "string", default: "1" },
  },
});

/** The demo's rules give these an ACT, an ASK and a BLOCK. */
const AMOUNTS = [50, 200, 900];

async function makeReceipts(admin: Client): Promise<string[]> {
  const agent = await admin.newKey({ principal: "first", roles: ["agent"], profile: "enforce" });
  const judge = async (amount: number): Promise<string> => {
    const call = { name: "issue_refund", arguments: JSON.stringify({ order_id: "A-1", amount }) };
    const tool_calls = [{ id: "call_1", type: "function", function: call }];
    const request = { messages: conversation(1, 0), tools: toolSet(1, 5), tool_calls };
    return (await bodyOf(agent.post("/v1/tool-calls/assess", request))).calls[0].receipt_id;
  };
  return Promise.all(AMOUNTS.map(judge));
}

const copyReceipts = (ids: string[], copies: SQL): SQL => sql`
  with original as materialized (select * from ledger where tenant = 'default' and id in ${ids})
  insert into ledger (tenant, id, kind, chain, seq, jws, created_at, verdict, tool, principal, policy_key, details, input)
  select tenant, c.id, kind, 'chain_' || lpad(to_hex(n / 50000), 32, '0'), n % 50000 + 1, jws, made_at, verdict,
    c.tool, c.principal, c.policy_key, case when kept then details end, case when kept then input end
  from ${copies} as c
    left join original on verdict = case when ${draw(5, 100)} < 90 then 'ACT' when ${draw(5, 100)} < 98 then 'ASK' else 'BLOCK' end,
    lateral (select made_at > now() - interval '89 days' as kept) as retention`;

const daysAgo = (days: number): string => new Date(Date.now() - days * DAY_MS).toISOString();

const searches = (id: string): Record<string, string> => ({
  "newest page": "/v1/receipts",
  "verdict ACT": "/v1/receipts?verdict=ACT",
  "verdict BLOCK": "/v1/receipts?verdict=BLOCK",
  "rare tool": `/v1/receipts?tool=${RARE_TOOL}`,
  "common tool": `/v1/receipts?tool=${COMMON_TOOL}`,
  principal: "/v1/receipts?principal=agent-7",
  policy: "/v1/receipts?policy=policy-3",
  "a week, a month ago": `/v1/receipts?since=${daysAgo(37)}&until=${daysAgo(30)}`,
  "verdict and tool": "/v1/receipts?verdict=BLOCK&tool=tool_5",
  "principal and tool": "/v1/receipts?principal=agent-7&tool=tool_5",
  "one receipt": `/v1/receipts/${id}`,
  "counts, last day": `/v1/receipts/counts?since=${daysAgo(1)}`,
  "counts, last 30 days": `/v1/receipts/counts?since=${daysAgo(30)}&bucket_seconds=86400`,
});

const upstream = await startUpstream();
for (const kind of options.store) {
  const timings = await withStore(kind, async (store) => {
    const first = await startServe(store, upstream);
    const ids = await makeReceipts(first.admin).finally(first.stop);
    const count = Number(options.receipts);
    await fill(store, { table: "ledger", count, days: 365, insert: (copies) => copyReceipts(ids, copies) });
    const gateway = await startServe(store, upstream);
    try {
      const auditor = await gateway.admin.newKey({ principal: "auditor", roles: ["auditor"] });
      return await timeReads(gateway, auditor, searches(ids[0] as string), Number(options.seconds));
    } finally {
      await gateway.stop();
    }
  });
  printTimings(`${options.receipts} receipts, ${kind}`, timings);
}
await upstream.stop();
