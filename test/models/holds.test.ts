import { isDeepStrictEqual } from "node:util";
import { eq, sql } from "drizzle-orm";
import fc from "fast-check";
import { decodeJwt } from "jose";
import { afterAll, expect, test, vi } from "vitest";
import { expireHolds } from "../../src/approvals/expire.ts";
import { HoldDeduplicator } from "../../src/approvals/join.ts";
import { lockHolds } from "../../src/approvals/rows.ts";
import { meetsTerms, shortfall, termsOfEdit } from "../../src/approvals/terms.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { holds } from "../../src/store/schema/approvals.ts";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { adviceOf, callsOf, TOOLS, useDesk, vote } from "../approvals/desk.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { END_USER, endings, KEYS, missing, viewOf } from "./holds.ts";
import { Witness } from "./leaving.ts";
import { command, deferred, step } from "./schedule.ts";

allowLongRuns();

const desk = await useDesk();
const { admin, model } = desk.gateway;
const stranger = await desk.agent();
model.respond = ({ body }) => callsReply(...body.metadata.calls.map((name) => toolCall(name, { amount: 5 })));

/** Each transaction waits for `pause` first, which is where the scheduler puts one request before another. */
let pause: (() => Promise<void>) | undefined;
let ledger: Ledger;
const { transactIn } = Ledger.prototype;
vi.spyOn(Ledger.prototype, "transactIn").mockImplementation(async function (...given) {
  ledger = this;
  if (joining === 0) await pause?.();
  return transactIn.apply(this, given);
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
      // In the order in which a racing vote locks them.
      await lockHolds(tx, eq(holds.id, real.holds[hold].id));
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

const amount = often(fc.constantFrom(5, 6, 500), fc.constant(5000));
const change = fc.oneof(
  weighted(6, "ask", {
    name: fc.constantFrom("pay", "wire", "wire", "trade"),
    amount,
    to: often(fc.constant("acme"), fc.constant("evil"), 4),
    session: often(fc.constant("one"), fc.constantFrom("two", undefined), 4),
  }),
  weighted(8, "vote", { hold, key, decision, reuse: often(fc.constant(true), fc.constant(false), 3) }),
  weighted(4, "edit", { hold, key, amount }),
  weighted(4, "redeem", { hold }),
  weighted(1, "revoke", { key }),
  weighted(1, "revokeStanding", { hold }),
  weighted(1, "lapseStanding", { hold }),
);

/** Each tells the witness what it was told, and answers with the call that left, if one did. */
const CHANGE = {
  async ask({ agent, witness }, { name, amount, to, session }) {
    const call = { name, arguments: JSON.stringify({ amount, to }) };
    const messages = [{ role: "user", content: JSON.stringify(call) }];
    const reply = await agent.chat({
      tools: TOOLS,
      messages,
      user_id: END_USER,
      session_id: session,
      features: { memory: false },
    });
    const [{ hold_id, edit_of }] = adviceOf(reply).calls;
    witness.saw(edit_of ?? hold_id, call, session);
    return callsOf(reply) && [hold_id, callsOf(reply)[0].function];
  },
  async vote({ voters, witness }, { hold, key, decision, reuse: wanted }) {
    const reuse = wanted && decision === "approve" && hold.name !== "pay";
    if ((await vote(voters[key], hold, decision, { reuse })).status !== 200) return;
    if (decision === "deny") witness.end(hold.id);
    else witness.voted(hold.id, key, reuse);
  },
  async edit({ voters, witness }, { hold, key, amount }) {
    const call = { name: hold.name, arguments: JSON.stringify({ amount, to: "edited" }) };
    const { status, body } = await vote(voters[key], hold, "approve", { arguments: call.arguments });
    if (status !== 200) return;
    if (body.id !== hold.id) witness.end(hold.id);
    witness.saw(body.id, call, witness.holds[hold.id].session, hold.id);
    witness.voted(body.id, key, false);
  },
  async redeem({ agent }, { hold }) {
    const { status, body } = await agent.post(`/v1/approvals/${hold.edit?.of ?? hold.id}/redeem`);
    expect([200, 409]).toContain(status);
    return status === 200 && [decodeJwt(body.grant).jti, body.message.tool_calls[0].function];
  },
  async revoke(real, { key }) {
    await SEND.revoke(real, { key });
    real.witness.end(key);
    real.revoked.push(key);
  },
  async revokeStanding({ witness }, { standing: { id } }) {
    if ((await admin.delete(`/v1/standing-approvals/${id}`)).status === 200) witness.revokedStanding(id);
  },
  async lapseStanding({ witness }, { standing: { id } }) {
    const [past, which] = [sql`now() - interval '1 minute'`, sql`id = ${id} and standing_until is not null`];
    const { rowCount } = await ledger.transact((tx) => tx.update(holds).set({ standing_until: past }).where(which));
    if (rowCount > 0) witness.revokedStanding(id);
  },
};

/** A call to reuse, and one whose edit could shed its quorum. */
const OPENING = [
  { kind: "ask", name: "wire", amount: 5, to: "acme", session: "one" },
  { kind: "ask", name: "pay", amount: 500, to: "acme", session: "one" },
];

async function changeTogether(real, drawn) {
  const { items } = (await real.agent.get("/v1/approvals?limit=1000")).body;
  const first = (wanted, at) => [...new Set([...items.filter(wanted), ...items])][at % items.length];
  const sends = (items.length > 0 ? drawn : OPENING).map((each) => {
    const hold = first((item) => !item.finished_at && (each.kind !== "edit" || item.editable), each.hold);
    const standing = first((item) => item.standing_until, each.hold);
    return () => CHANGE[each.kind](real, { ...each, hold, standing });
  });
  real.witness.step++;
  const left = (await interleaved(real.scheduler, sends)).filter(Boolean);
  for (const [id, call] of left) {
    const { body: receipt } = await admin.get(`/v1/receipts/${id}`);
    expect([receipt.arguments, receipt.verdict]).toEqual([call.arguments, "ASK"]);
  }
  return left.map(([id, call]) => real.witness.left(id, call));
}

test("what leaves is text that was judged, and that its whole quorum saw or a live standing approval covers", async () => {
  const [voters, grounds, { respond }] = [[], new Set(), model];
  model.respond = ({ body }) => {
    const call = JSON.parse(body.messages[0].content);
    return callsReply(toolCall(call.name, call.arguments));
  };
  const overlaps = fc.array(fc.array(change, { minLength: 1, maxLength: 3 }), { minLength: 12, maxLength: 20 });
  const property = fc.asyncProperty(overlaps, fc.scheduler(), async (all, scheduler) => {
    for (const [at, fields] of KEYS.entries()) voters[at] ??= await desk.approver(fields);
    const real = { agent: await desk.agent(), voters, scheduler, witness: new Witness(), revoked: [] };
    try {
      for (const drawn of all) for (const ground of await changeTogether(real, drawn)) grounds.add(ground);
    } finally {
      for (const at of real.revoked) voters[at] = undefined;
    }
  });
  await desk.underRules("votes", () => fc.assert(property, runs(20))).finally(() => Object.assign(model, { respond }));
  expect([...grounds].sort()).toEqual(["edit", "reuse", "votes"]);
});

test("an edit's terms are met only by voters who meet both the old terms and its own", () => {
  const principal = fc.constantFrom("a", "b", "c", "d", "e", END_USER);
  const voter = fc.record({ principal, groups: fc.subarray(["finance", "legal"]) });
  const some = fc.array(term(fc.integer({ min: 1, max: 2 })), { minLength: 1, maxLength: 2 });
  const implies = (old, own, voters) => {
    if (missing(termsOfEdit(old, own), voters) === 0) expect(missing(old, voters) + missing(own, voters)).toBe(0);
  };
  fc.assert(
    fc.property(some, some, fc.uniqueArray(voter, { selector: (each) => each.principal }), implies),
    runs(1000),
  );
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
