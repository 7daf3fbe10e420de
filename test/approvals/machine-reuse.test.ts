import { describe, expect, test } from "vitest";
import { afterRelease, afterRevocation, afterVote, isStanding, STATUSES } from "../../src/approvals/state-machine.ts";
import { A, B, budget, FINISHED, holdOf, judged, LIVE_KEYS, ONE, REVOKED, told } from "./plain-holds.ts";

const at = (seconds) => new Date(Date.UTC(2027, 0, 1, 0, 0, seconds));
const term = (seconds = 900, key = "example.com") => ({ quorum: 1, reuse: { key, seconds } });
const REUSABLE = [term()];
const [A_REUSE, B_REUSE, REVOKED_REUSE] = [A, B, REVOKED].map((vote) => ({ ...vote, reuse: true }));
const reusable = (fields) => holdOf({ terms: REUSABLE, reuse_scope: "session", read_at: at(0), ...fields });
const standing = (fields) => reusable({ status: "approved", votes: [A_REUSE], standing_until: at(60), ...fields });
const covered = (fields) => reusable({ status: "approved", reuse_of: "earlier", ...fields });

describe("a vote with reuse", () => {
  const cast = (hold, vote) => told(afterVote(hold, vote, "digest", LIVE_KEYS));
  const terms = [term(900), term(300)];

  test("stands for the shortest time once the terms are met", () => {
    expect(cast(reusable({ terms }), A_REUSE)).toEqual({ change: { status: "pending", votes: [A_REUSE] } });
    expect(cast(reusable({ terms, votes: [A_REUSE] }), B_REUSE)).toEqual({
      change: { status: "approved", votes: [A_REUSE, B_REUSE], standing_until: at(300) },
    });
  });

  test("approves only this call if another approval lacks reuse", () => {
    expect(cast(reusable({ terms, votes: [A] }), B_REUSE)).toEqual({
      change: { status: "approved", votes: [A, B_REUSE] },
    });
  });

  test("lasts no longer for being repeated", () => {
    expect(cast(standing(), A_REUSE).change.standing_until).toEqual(at(60));
  });

  test("ends when someone approves without reuse", () => {
    expect(cast(standing(), B).change).toEqual({ status: "approved", votes: [A_REUSE, B], standing_until: null });
  });

  test.each([
    ["a term has no reuse", { terms: [term(), ...ONE] }, "not every term has reuse with a key"],
    ["a key is null", { terms: [term(900, null)] }, "not every term has reuse with a key"],
    ["there is no session", { reuse_scope: null }, "its request sent no session_id or X-Session-Id"],
  ])("is refused if %s", (_name, fields, lack) => {
    expect(cast(reusable(fields), A_REUSE)).toEqual({
      refusal: `vote_not_allowed: An approval of this call cannot be reused: ${lack}.`,
    });
  });

  test("leaves a covered call approved, though its own quorum is short", () => {
    expect(cast(covered({ terms }), A_REUSE)).toEqual({ change: { status: "approved", votes: [A_REUSE] } });
  });
});

describe("a standing approval", () => {
  const stands = (fields) => isStanding(standing(fields), LIVE_KEYS);

  test("outlasts its hold's release and expiry, but no objection", () => {
    expect(STATUSES.filter((status) => stands({ status }))).toEqual(["approved", "released", "expired"]);
  });

  test("ends on the second", () => {
    expect([59, 60, 61].map((now) => stands({ read_at: at(now) }))).toEqual([true, false, false]);
  });

  test("ends when it is revoked, or a key that its quorum needs is", () => {
    expect(stands({ standing_until: null })).toBe(false);
    expect(stands({ votes: [REVOKED_REUSE] })).toBe(false);
    expect(stands({ votes: [REVOKED_REUSE, A_REUSE] })).toBe(true);
  });
});

describe("revoking a key", () => {
  test.each([
    ["pending", "needed it", [REVOKED]],
    ["approved", "has votes enough without it", [REVOKED, A]],
  ])("leaves a hold %s that %s", (status, _name, votes) => {
    expect(afterRevocation(holdOf({ status: "approved", votes }), LIVE_KEYS)).toEqual({ status, reuse_of: null });
  });

  test.each(FINISHED)("changes no hold that is %s", (status) => {
    const fields = status === "expired" ? { lapsed: true } : { status };
    expect(afterRevocation(holdOf({ votes: [REVOKED], ...fields }), LIVE_KEYS)).toBeUndefined();
  });

  test("makes a covered call need votes only if the standing approval needed that key", () => {
    const changeOf = (...votes) => afterRevocation(covered(), LIVE_KEYS, standing({ votes }));
    expect(changeOf(REVOKED_REUSE)).toEqual({ status: "pending", reuse_of: null });
    expect(changeOf(REVOKED_REUSE, A_REUSE)).toBeUndefined();
  });
});

describe("a release", () => {
  const release = (hold, today, approval?) =>
    told(afterRelease(hold, judged({ terms: REUSABLE, ...today }), LIVE_KEYS, approval));
  const reasons = [{ code: "large", message: "over 100" }];
  const TOGETHER = { call: { reasons: [], together: true } };
  const ACT = { verdict: "ACT", terms: [] };

  test("of a covered call needs no vote, and keeps the name of the approval", () => {
    expect(release(covered(), {}, standing())).toEqual({ change: { status: "released", terms: REUSABLE } });
  });

  test("of an ACT goes with the covered call beside it", () => {
    expect(release(covered(TOGETHER), ACT, standing())).toEqual({ change: { status: "released", terms: ONE } });
  });

  test.each([
    ["an approval that is gone", {}, {}, undefined],
    ["an approval that has run out", {}, {}, standing({ read_at: at(60) })],
    ["another key", {}, { terms: [term(900, "example.org")] }, standing()],
    ["a reason that the approvers were not shown", {}, { reasons }, standing()],
    ["a doubt", {}, { doubts: [{ code: "unbound_tool" }] }, standing()],
    ["an ACT that was made alone", {}, ACT, standing()],
    ["an ACT beside a call whose approval was revoked", TOGETHER, ACT, standing({ standing_until: null })],
    ["an ACT that has become an ASK", TOGETHER, { reasons }, standing()],
  ])("of a covered call needs votes when it finds %s", (_name, fields, today, approval) => {
    expect(release(covered(fields), today, approval)).toMatchObject({
      change: { status: "pending", reuse_of: null },
      refusal: "invalid_state: Hold h is pending again: no standing approval covers it.",
    });
  });

  test("of a covered call goes by its own votes once the approval has ended", () => {
    expect(release(covered({ votes: [A] }), {})).toEqual({
      change: { status: "released", terms: REUSABLE, reuse_of: null },
    });
  });

  test("of a covered call never passes a budget", () => {
    expect(release(covered(TOGETHER), { ...ACT, budgets: budget(true) }, standing()).change.status).toBe("pending");
  });

  test("of the approved call leaves its approval standing", () => {
    expect(release(standing(), {})).toEqual({ change: { status: "released", terms: REUSABLE } });
  });

  test.each([
    ["terms", { terms: [term(9000)] }],
    ["reasons", { terms: REUSABLE, reasons }],
  ])("of the approved call under other %s ends the reuse and keeps the votes", (_name, today) => {
    expect(release(standing({ votes: [A_REUSE, B] }), today)).toEqual({
      change: { status: "released", terms: today.terms, votes: [A, B], standing_until: null },
    });
  });
});
