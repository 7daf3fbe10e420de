import { describe, expect, test } from "vitest";
import {
  afterRelease,
  afterVote,
  obstacleAmong,
  roundRefusal,
  STATUSES,
  statusOf,
} from "../../src/approvals/state-machine.ts";
import { ineligibility, lifetimeSeconds, shortfall } from "../../src/approvals/terms.ts";
import {
  A,
  B,
  budget,
  FINANCE,
  FINISHED,
  holdOf,
  inWords,
  judged,
  LEGAL,
  LIVE_KEYS,
  member,
  ONE,
  REQUEST,
  REVOKED,
  TWO,
  told,
  voteOf,
} from "./plain-holds.ts";

test("only a live hold expires", () => {
  expect(STATUSES).toEqual(["pending", "approved", ...FINISHED]);
  expect(STATUSES.map((status) => statusOf({ status, lapsed: false }))).toEqual(STATUSES);
  expect(STATUSES.map((status) => statusOf({ status, lapsed: true }))).toEqual(["expired", "expired", ...FINISHED]);
});

describe("a vote", () => {
  const cast = (fields, vote, digest = "digest") => told(afterVote(holdOf(fields), vote, digest, LIVE_KEYS));
  const denial = voteOf("b", "deny");

  test.each([
    ["meets the terms", {}, A, "approved", [A]],
    ["leaves a quorum short", { terms: TWO }, A, "pending", [A]],
    ["meets one term of two", { terms: [...ONE, LEGAL] }, A, "pending", [A]],
    ["completes a quorum", { terms: TWO, votes: [A] }, B, "approved", [A, B]],
    ["replaces its principal's earlier one", { terms: TWO, votes: [{ ...A, key_id: "key-b" }] }, A, "pending", [A]],
    ["gets no help from a revoked key", { terms: TWO, votes: [REVOKED] }, A, "pending", [REVOKED, A]],
    ["denies an approved hold", { status: "approved", votes: [A] }, denial, "denied", [A, denial]],
  ])("%s", (_name, fields, vote, status, votes) => {
    expect(cast(fields, vote)).toEqual({ change: { status, votes } });
  });

  test.each(FINISHED)("changes no hold that is %s", (status) => {
    const fields = status === "expired" ? { lapsed: true } : { status };
    expect(cast(fields, A)).toEqual({ refusal: `invalid_state: Hold h is ${status}, so it takes no vote.` });
  });

  test("on another call, or by the requester, changes nothing", () => {
    expect(cast({}, A, "other")).toEqual({
      refusal: "digest_mismatch: call_digest is not that of the held call. Read the hold again.",
    });
    expect(cast({}, voteOf("agent"))).toEqual({
      refusal: "vote_not_allowed: The requester cannot vote on its own call.",
    });
  });
});

test("an approval must name the hold's round, unless that is the first", () => {
  const refusal = (round, named) => inWords(roundRefusal(holdOf({ call: { round } }), named));
  const again = "Read it again, and approve that round.";
  const stale = `invalid_state: Hold h is in round 2 of voting, since it would now pass a budget or a call made with it was edited. ${again}`;
  expect([refusal(undefined, undefined), refusal(undefined, 1), refusal(2, 2)]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  expect([refusal(2, undefined), refusal(2, 1)]).toEqual([stale, stale]);
  expect(refusal(2, 3)).toBe(`invalid_state: Hold h is in round 2 of voting. ${again}`);
});

describe("siblings", () => {
  const siblingsOf = (...all) => all.map((fields, at) => holdOf({ id: `s${at}`, ...fields }));
  const [APPROVED, RELEASED] = [{ status: "approved" }, { status: "released", lapsed: true }];

  test("that are approved or released are no obstacle", () => {
    expect(obstacleAmong(siblingsOf(APPROVED, RELEASED))).toBeUndefined();
    expect(obstacleAmong([])).toBeUndefined();
  });

  test.each([
    ["pending", APPROVED, {}, false],
    ["denied", {}, { status: "denied" }, true],
    ["blocked", {}, { status: "blocked" }, true],
    ["expired", {}, { ...APPROVED, lapsed: true }, true],
    ["expired", RELEASED, { lapsed: true }, true],
  ])("stop a release when one is %s", (status, first, second, final) => {
    const siblings = siblingsOf(first, second);
    const obstacle = obstacleAmong(siblings);
    expect(obstacle).toMatchObject({ sibling: siblings[1], final });
    expect(told(obstacle).refusal).toBe(
      `invalid_state: This call cannot run without that of hold s1, which the model made with it and which is ${status}.`,
    );
  });
});

describe("a release", () => {
  const reasons = [{ message: "one" }, { message: "two" }];
  const doubts = (...codes) => codes.map((code) => ({ code }));
  const release = (today, fields) => {
    const hold = holdOf({ status: "approved", votes: [A], ...fields });
    return told(afterRelease(hold, judged({ reasons, ...today }), LIVE_KEYS));
  };

  test("goes by today's terms, whatever doubts were approved", () => {
    expect(release({ doubts: doubts("unbound_tool") }, { terms: TWO })).toEqual({
      change: { status: "released", terms: ONE },
    });
    expect(release({ terms: TWO }, { votes: [A, B] })).toEqual({ change: { status: "released", terms: TWO } });
  });

  test.each(["pending", ...FINISHED])("changes no hold that is %s", (status) => {
    const fields = status === "expired" ? { lapsed: true } : { status };
    expect(release({ verdict: "BLOCK" }, fields)).toEqual({
      refusal: `invalid_state: Hold h is ${status}, not approved.`,
    });
  });

  test.each([
    { verdict: "BLOCK", doubts: doubts("advice_error") },
    { verdict: "BLOCK", doubts: doubts("frozen") },
    { doubts: doubts("arguments_invalid") },
  ])("blocks the hold when it finds %j", (today) => {
    const refusal = "invalid_state: Hold h is now blocked: one; two";
    expect(release(today)).toEqual({ change: { status: "blocked" }, refusal });
  });

  test("of a call that has never been judged without error waits for a retry only if one may clear it", () => {
    const failed = { call: { reasons: doubts("advice_error") } };
    expect(release({ doubts: doubts("advice_error") }, failed).change).toEqual({ status: "blocked" });
    expect(release({ doubts: [{ code: "advice_error", retryable: true }] }, failed)).toEqual({
      refusal: "judgement_failed: Hold h could not be judged again: one; two",
    });
  });

  test("voids the votes if it would pass a budget that the voters did not see passed", () => {
    const passing = (seen) => release({ budgets: budget(true) }, { call: { reasons: [], budgets: budget(seen) } });
    expect(passing(true)).toEqual({ change: { status: "released", terms: ONE } });
    expect(passing(false)).toEqual({
      change: { status: "pending", terms: ONE, votes: [] },
      refusal: "invalid_state: Hold h is pending again: it would now pass a budget, which its voters did not see.",
    });
  });

  test("leaves the hold approved when the rules fail", () => {
    expect(release({ doubts: doubts("unbound_tool", "advice_error") })).toEqual({
      refusal: "judgement_failed: Hold h could not be judged again: one; two",
    });
  });

  test.each([
    ["stricter terms", TWO, [A]],
    ["a revoked key", ONE, [REVOKED]],
    ["a vote that is no approval", ONE, [voteOf("a", "deny")]],
  ])("makes the hold pending again after %s", (_name, terms, votes) => {
    expect(release({ terms }, { votes })).toEqual({
      change: { status: "pending", terms },
      refusal: "invalid_state: Hold h is pending again: the votes from unrevoked keys no longer meet its terms.",
    });
  });
});

describe("terms", () => {
  test("last an hour, or the shortest time that one states", () => {
    const lasting = (...seconds) => lifetimeSeconds(seconds.map((ttl_seconds) => ({ quorum: 1, ttl_seconds })));
    expect([lasting(undefined), lasting(7200, undefined), lasting(900, 60, 300)]).toEqual([3600, 7200, 60]);
  });

  test.each([
    ["a member of one group", member("a", "legal"), [FINANCE, LEGAL], undefined],
    ["an outsider", member("a", "sales"), [FINANCE, LEGAL, FINANCE], "Voting needs one of the groups finance, legal."],
    ["the end user", member("user-123", "legal"), [FINANCE, LEGAL], "The request's end user cannot vote on its call."],
    ["an end user who is admitted", member("user-123"), [{ quorum: 1, allow_end_user: true }], undefined],
  ])("answer %s", (_name, voter, terms, refusal) => {
    expect(ineligibility({ ...REQUEST, terms }, voter)).toBe(refusal);
  });

  test("refuse the end user under any name that the request gave, in any case", () => {
    const hold = { ...REQUEST, user_id: null, end_user_names: ["first", "Second"], terms: ONE };
    expect(ineligibility(hold, member("second"))).toBe("The request's end user cannot vote on its call.");
    expect(ineligibility(hold, A)).toBeUndefined();
  });

  const [both, finance, legal] = [member("a", "finance", "legal"), member("b", "finance"), member("c", "legal")];
  test.each([
    ["count one person once", [FINANCE, LEGAL], [both], [0, 1]],
    ["count two spellings of a name once", TWO, [member("a"), member("A")], [1]],
    ["move an earlier voter to make room", [FINANCE, LEGAL], [both, finance], [0, 0]],
    [
      "move the one of two who can be moved",
      [{ ...FINANCE, quorum: 2 }, LEGAL],
      [finance, both, member("d", "finance")],
      [0, 0],
    ],
    ["seat a voter elsewhere when nobody can be moved", [FINANCE, LEGAL], [finance, both], [0, 0]],
    ["count nobody past a quorum", [FINANCE, LEGAL], [finance, member("d", "finance")], [0, 1]],
    ["pass over a term that is full", [LEGAL, ...TWO], [legal, member("d", "legal"), finance], [0, 0]],
    ["keep a voter's seat from one who finds none", [FINANCE, LEGAL], [finance, member("d", "finance"), legal], [0, 0]],
  ])("%s", (_name, terms, voters, needed) => {
    expect(shortfall({ ...REQUEST, terms }, voters)).toEqual(needed);
  });
});
