import { isDeepStrictEqual } from "node:util";
import { eq, sql } from "drizzle-orm";
import fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { expireHolds } from "../../src/approvals/expire.ts";
import { HoldDeduplicator } from "../../src/approvals/join.ts";
import { meetsTerms, shortfall } from "../../src/approvals/terms.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { holds } from "../../src/store/schema/approvals.ts";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { adviceOf, callsOf, TOOLS, useDesk, vote } from "../approvals/desk.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { END_USER, endings, KEYS, missing, viewOf } from "./holds.ts";
import { command, deferred, step } from "./schedule.ts";

allowLongRuns();

const desk = await useDesk();
const { admin, model } = desk.gateway;
const stranger = await desk.agent();
model.respond = ({ body }) => callsReply(...body.metadata.calls.map((name) => toolCall(name, { amount: 5 })));

/** Each transaction waits for `pause` first, which is where the scheduler puts one request before another. */
let pause: (() => Promise<void>) | undefined;
let ledger: Ledger;
const { transact } = Ledger.prototype;
vi.spyOn(Ledger.prototype, "transact").mockImplementation(async function (...given) {
  ledger = this;
  if (joining === 0) await pause?.();
  return transact.apply(this, given);
});

// An ask pauses before it queues for a transaction, since the next ask would otherwise wait behind it.
let joining = 0;
const { commit } = HoldDeduplicator.prototype;
vi.spyOn(HoldDeduplicator.prototype, "commit").mockImplementation(async function (request) {
  await pause?.();
  joining++;
  return commit.call(this, request).finally(() => joining--);
});

afterAll(() => vi.restoreAllMocks());

const often = (usual, rare, weight = 8) => fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 });
const rarely = often(fc.constant(false), fc.constant(true));
const term = (quorum) =>
  fc.record(
    { quorum, group: fc.constantFrom("finance", "legal"), allow_end_user: fc.constant(true) },
    { requiredKeys: ["quorum"], noNullPrototype: true },
  );
const terms = fc.uniqueArray(term(often(fc.constant(1), fc.constant(2), 4)), {
  maxLength: 2,
  selector: JSON.stringify,
});
const tool = often(fc.constantFrom("pay", "wire", "trade", "gift"), fc.constantFrom("read", "wipe"), 4);
const request = fc.record({ tools: fc.uniqueArray(tool, { minLength: 1, maxLength: 2 }), terms });

/** `hold` counts back from the latest live hold, and `request` picks one of the run's few, so that asks repeat. */
const hold = often(fc.nat(1), fc.nat(6), 4);
const key = fc.nat(KEYS.length - 1);
const decision = often(fc.constant("approve"), fc.constant("deny"), 15);
const weighted = (weight, kind, fields) => ({ weight, arbitrary: fc.record({ kind: fc.constant(kind), ...fields }) });
const action = fc.oneof(
  weighted(12, "vote", { hold, key, decision, misread: rarely }),
  weighted(5, "ask", { request: fc.nat(1) }),
  weighted(6, "redeem", { hold, stranger: rarely, choice: fc.boolean() }),
  weighted(1, "revoke", { key }),
  weighted(1, "lapse", { hold }),
);

const SEND = {
  async ask(real, { label, tools, terms }) {
    const fields = { user_id: END_USER, features: { memory: false }, metadata: { calls: tools, terms } };
    const reply = await real.agent.chat({ tools: TOOLS, ...fields });
    expect(reply.status, reply.text).toBe(200);
    const { calls } = adviceOf(reply);
    for (const { hold_id, receipt_id, name } of calls) {
      if (hold_id === receipt_id) real.names.set(hold_id, `${label} ${name}`);
    }
    const left = calls.every(({ withheld }) => !withheld);
    expect(callsOf(reply)?.map((call) => call.function.name)).toEqual(left ? tools : undefined);
    return { left, holds: calls.map(({ hold_id }) => hold_id) };
  },
  async vote(real, { hold, key, decision, misread }) {
    const digest = misread ? { call_digest: "sha256:0" } : {};
    const { status, body } = await vote(real.voters[key], real.holds[hold], decision, digest);
    return status === 200 ? body.status : status;
  },
  async redeem(real, { hold, choice, ...action }) {
    const agent = action.stranger ? stranger : real.agent;
    return (await agent.post(`/v1/approvals/${real.holds[hold].id}/redeem`, { choice })).status;
  },
  revoke: async (real, { key }) => void (await admin.delete(`/v1/keys/${real.voters[key].id}`)),
  async lapse(real, { hold }) {
    const past = { expires_at: sql`now() - interval '1 minute'` };
    await ledger.transact(async (tx) => {
      await tx.update(holds).set(past).where(eq(holds.id, real.holds[hold].id));
      await expireHolds({ db: tx, transaction: (work) => work(tx) }, { announce() {} });
    });
  },
};

/** Runs one request at a time, each up to its next transaction, in the scheduler's order. */
async function interleaved(scheduler, sends) {
  let stopped = deferred();
  const proceed = (label, resume) =>
    step(scheduler, label, () => {
      stopped = deferred();
      resume();
      return stopped.promise;
    });
  pause = () =>
    new Promise((resume) => {
      proceed("transaction", resume);
      stopped.resolve();
    });
  const answers = sends.map((send, at) =>
    new Promise((start) => proceed(`action ${at}`, start)).then(send).finally(() => stopped.resolve()),
  );
  await scheduler.waitFor(Promise.allSettled(answers));
  pause = undefined;
  await scheduler.waitIdle();
  return Promise.all(answers);
}

async function observe(real) {
  const { items } = (await real.agent.get("/v1/approvals?limit=1000")).body;
  real.holds = Object.fromEntries(items.map((item) => [real.names.get(item.id), item]));
  const view = ({ status, votes, votes_needed }) => ({
    status,
    voters: votes.map(({ principal }) => principal).sort(),
    missing: votes_needed.reduce((sum, count) => sum + count),
  });
  return Object.fromEntries(Object.entries(real.holds).map(([name, item]) => [name, view(item)]));
}

const reached = new Set();

async function overlap(world, real, { actions: drawn, racing }) {
  const latest = Object.keys(world.holds).reverse();
  const names = [
    ...new Set([...latest.filter((name) => /pending|approved/.test(world.holds[name].status)), ...latest]),
  ];
  const actions = (names.length > 0 ? drawn : [{ kind: "ask", request: 0 }]).map((each) => ({
    ...each,
    ...real.requests[each.request],
    hold: names[each.hold % names.length],
    label: ++real.actions,
  }));
  const sends = actions.map((each) => () => SEND[each.kind](real, each));
  const told = await (racing ? Promise.all(sends.map((send) => send())) : interleaved(real.scheduler, sends));
  const named = (answer) =>
    answer?.holds ? { ...answer, holds: answer.holds.map((id) => id && real.names.get(id)) } : answer;
  const seen = { answers: told.map(named), holds: await observe(real) };

  const allowed = endings(world, actions);
  const shown = allowed.map((ending) => ({ answers: ending.answers, holds: viewOf(ending.world) }));
  const at = Math.max(
    0,
    shown.findIndex((each) => isDeepStrictEqual(each, seen)),
  );
  expect(seen, JSON.stringify(actions)).toEqual(shown[at]);
  for (const [name, { status }] of Object.entries(seen.holds)) reached.add(`${world.holds[name]?.status} ${status}`);
  Object.assign(world, allowed[at].world);
}

async function swapRules(world) {
  world.tightened = !world.tightened;
  await desk.useRules(world.tightened ? "tightened" : "terms");
}

const overlapping = fc
  .record({ actions: fc.array(action, { minLength: 1, maxLength: 3 }), racing: fc.boolean() })
  .map(command("overlap", overlap));
const steps = fc.commands([often(overlapping, fc.constant({}).map(command("swapRules", swapRules)), 7)], {
  maxCommands: 24,
  size: "max",
});

test("holds follow the documented states, in any order of overlapping steps", async () => {
  const voters = [];
  const property = fc.asyncProperty(
    fc.tuple(request, request),
    steps,
    fc.scheduler(),
    async (requests, all, scheduler) => {
      for (const [at, fields] of KEYS.entries()) voters[at] ??= await desk.approver(fields);
      const world = { tightened: false, revoked: [], holds: {} };
      const real = { agent: await desk.agent(), voters, requests, scheduler, names: new Map(), holds: {}, actions: 0 };
      try {
        await fc.asyncModelRun(() => ({ model: world, real }), all);
      } catch (error) {
        voters.length = 0;
        throw error;
      } finally {
        for (const at of world.revoked) voters[at] = undefined;
        if (world.tightened) await desk.useRules("terms");
      }
    },
  );
  await fc.assert(property, runs(40));
  const ends = ["released", "pending", "blocked"].map((status) => `approved ${status}`);
  expect([...reached]).toEqual(expect.arrayContaining([...ends, "pending denied", "pending expired"]));
});

test("voters are matched to terms as well as trying every seating does, in any order of votes", () => {
  const groups = fc.subarray(["finance", "legal"]);
  const principal = fc.constantFrom("a", "b", "c", "d", "e", END_USER);
  const voters = fc.uniqueArray(fc.record({ principal, groups }), { selector: (voter) => voter.principal });
  const several = fc.array(term(fc.integer({ min: 1, max: 3 })), { minLength: 1, maxLength: 4 });
  const agrees = (terms, voters) => {
    const requirement = { principal: "agent", user_id: END_USER, terms };
    const [needed, fewest] = [shortfall(requirement, voters), missing(terms, voters)];
    expect(needed.reduce((sum, count) => sum + count)).toBe(fewest);
    expect(Math.min(...needed)).toBeGreaterThanOrEqual(0);
    expect(meetsTerms(requirement, voters)).toBe(fewest === 0);
  };
  fc.assert(fc.property(several, voters, agrees), runs(1000));
});
