// The time to read the queue, to vote and to release, with many holds stored.
//
//   npm run bench:approvals -- [--store embedded|postgres] [--holds 100000] [--samples 200] [--seconds 1.5]
//
// The stored holds are copies of three real ones, over 80 days. Those that get votes are all made by the gateway.

import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { type SQL, sql } from "drizzle-orm";
import type { Answered, Client } from "../src/testing/client.ts";
import { conversation, toolSet } from "./support/bodies.ts";
import { expectIn, measure, percentile, type Request } from "./support/load.ts";
import type { Running } from "./support/processes.ts";
import { requestsOf } from "./support/scenarios.ts";
import { startServe, startUpstream } from "./support/servers.ts";
import { draw, fill, RARE_TOOL, STORE_OPTION, withStore } from "./support/stores.ts";
import { bearer, bodyOf, printTimings, type Timing, timeReads } from "./support/timings.ts";

const { values: options } = parseArgs({
  options: {
    store: STORE_OPTION,
    holds: { type: "string", default: "100000" },
    samples: { type: "string", default: "200" },
    seconds: { type: "string", default: "1.5" },
  },
});
const HOLDS = Number(options.holds);
const SAMPLES = Number(options.samples);

const bindings = { "*": { policy_key: "support", verdict: "ask" } };
const SETTINGS = { profiles: { asks: { bindings }, waits: { wait_seconds: 60, bindings } } };
const FIELDS = { model: "calls", features: { learning: false } };
const CHAT = { ...FIELDS, messages: conversation(1, 0), tools: toolSet(1, 5) };
/** For a request to reach its wait before the vote is sent. */
const SETTLE_MS = 15;

const PAGES = {
  page: "/v1/approvals",
  "page, pending": "/v1/approvals?status=pending",
  "page, mine": "/v1/approvals?mine=true",
  "page, rare tool": `/v1/approvals?tool=${RARE_TOOL}`,
  "page, expired": "/v1/approvals?status=expired",
  "progress, pending": "/v1/approvals/progress?status=pending",
};

interface Held {
  id: string;
  call_digest: string;
}

type Cast = Record<"agent" | "waiter" | "approver", Client>;

async function castOf(admin: Client): Promise<Cast> {
  return {
    agent: await admin.newKey({ principal: "agent", roles: ["agent"], profile: "asks" }),
    waiter: await admin.newKey({ principal: "waiter", roles: ["agent"], profile: "waits" }),
    approver: await admin.newKey({ principal: "finance-lead", roles: ["approver"] }),
  };
}

function heldIn({ memory_context }: Answered["body"]): Held {
  const [{ hold_id, call_digest }] = memory_context.tool_advice.held;
  return { id: hold_id, call_digest };
}

const openHold = async (agent: Client): Promise<Held> => heldIn(await bodyOf(agent.chat(CHAT)));

const vote = (approver: Client, { id, call_digest }: Held, decision = "approve"): Promise<unknown> =>
  bodyOf(approver.post(`/v1/approvals/${id}/votes`, { decision, call_digest }));

async function makeHolds({ agent, approver }: Cast): Promise<string[]> {
  const [pending, released, denied] = await Promise.all([openHold(agent), openHold(agent), openHold(agent)]);
  await vote(approver, denied, "deny");
  await vote(approver, released);
  await bodyOf(agent.post(`/v1/approvals/${released.id}/redeem`));
  return [pending.id, released.id, denied.id];
}

/** A fifth of the newest tenth are pending. Most of the rest were released. */
const copyHolds = (ids: string[], copies: SQL): SQL => sql`
  with original as materialized (select * from holds where tenant = 'default' and id in ${ids})
  insert into holds (tenant, id, status, principal, user_id, verdict, tool, call_digest, join_key, case_id, call, terms,
    voter_groups, votes, created_at, expires_at, finished_at)
  select tenant, c.id, ending, c.principal, 'user-' || ${draw(5, 1000)}, case ending when 'blocked' then 'BLOCK' else 'ASK' end,
    c.tool, call_digest, md5(c.id), replace(c.id, 'rcpt', 'case'), call, terms, voter_groups, votes, made_at,
    case ending when 'pending' then now() else made_at end + interval '1 hour', case when ending <> 'pending' then made_at end
  from ${copies} as c
    cross join lateral (select case when n >= ${Math.floor(HOLDS * 0.9)} and ${draw(6, 5)} = 0 then 'pending'
      when ${draw(7, 100)} < 80 then 'released' when ${draw(7, 100)} < 90 then 'denied'
      when ${draw(7, 100)} < 97 then 'blocked' else 'expired' end as ending) as drawn
    left join original on status = case when ending in ('released', 'denied') then ending else 'pending' end`;

interface Waiting {
  hold: Held;
  answer: Promise<Answered>;
}

async function waitingChat({ waiter, approver }: Cast): Promise<Waiting> {
  const answer = waiter.chat(CHAT);
  for (;;) {
    const early = await Promise.race([answer, delay(5)]);
    if (early) throw new Error(`A chat request did not wait: ${early.text.slice(0, 500)}`);
    const [hold] = (await bodyOf(approver.get("/v1/approvals?limit=1"))).items;
    if (hold.caller_waiting) return { hold, answer };
  }
}

async function waitingRead({ agent }: Cast): Promise<Waiting> {
  const hold = await openHold(agent);
  return { hold, answer: agent.get(`/v1/approvals/${hold.id}?wait=60`) };
}

/** From sending a vote until the request that waits for it is answered. */
async function timeWaking(
  name: string,
  cast: Cast,
  wait: (cast: Cast) => Promise<Waiting>,
  expected: string,
): Promise<Timing> {
  const times: number[] = [];
  while (times.length < SAMPLES) {
    const { hold, answer } = await wait(cast);
    await delay(SETTLE_MS);
    const start = performance.now();
    const answered = answer.finally(() => times.push(performance.now() - start));
    const [{ text }] = await Promise.all([answered, vote(cast.approver, hold)]);
    expectIn(text, expected);
  }
  return { name, count: times.length, p50: percentile(times, 0.5), p99: percentile(times, 0.99) };
}

async function timeReleases(gateway: Running, cast: Cast, connections: number, count: number): Promise<Timing[]> {
  const held: Held[] = [];
  const chat = requestsOf({ fields: () => FIELDS }, bearer(cast.agent));
  await measure(gateway, {
    connections: 32,
    seconds: Infinity,
    next: (at) => (at < count ? chat(at) : undefined),
    check: (text) => void held.push(heldIn(JSON.parse(text))),
  });
  const forEach = async (step: string, expected: string, request: (hold: Held) => Request): Promise<Timing> => ({
    name: `${step}, ${connections} at a time`,
    ...(await measure(gateway, {
      connections,
      seconds: Infinity,
      next: (at) => held[at] && request(held[at]),
      check: (text) => expectIn(text, expected),
    })),
  });
  return [
    await forEach("vote", '"status":"approved"', ({ id, call_digest }) => ({
      path: `/v1/approvals/${id}/votes`,
      headers: { ...bearer(cast.approver), "content-type": "application/json" },
      body: JSON.stringify({ decision: "approve", call_digest }),
    })),
    await forEach("redeem", '"grant":"', ({ id }) => ({
      path: `/v1/approvals/${id}/redeem`,
      headers: bearer(cast.agent),
      body: "",
    })),
  ];
}

const upstream = await startUpstream();
for (const kind of options.store) {
  const timings = await withStore(kind, async (store) => {
    const first = await startServe(store, upstream, SETTINGS);
    const ids = await castOf(first.admin).then(makeHolds).finally(first.stop);
    await fill(store, { table: "holds", count: HOLDS, days: 80, insert: (copies) => copyHolds(ids, copies) });
    const gateway = await startServe(store, upstream, SETTINGS);
    try {
      const cast = await castOf(gateway.admin);
      return [
        ...(await timeReads(gateway, cast.approver, PAGES, Number(options.seconds))),
        ...(await timeReleases(gateway, cast, 32, SAMPLES * 5)),
        ...(await timeReleases(gateway, cast, 1, SAMPLES)),
        await timeWaking("vote to waiting chat reply", cast, waitingChat, '"finish_reason":"tool_calls"'),
        await timeWaking("vote to waiting read", cast, waitingRead, '"status":"approved"'),
      ];
    } finally {
      await gateway.stop();
    }
  });
  printTimings(`${HOLDS} holds, ${kind}`, timings);
}
await upstream.stop();
