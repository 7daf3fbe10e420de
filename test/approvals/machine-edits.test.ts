import { describe, expect, test } from "vitest";
import { afterEdit, afterRelease, afterSiblingEdit, editRefusal } from "../../src/approvals/state-machine.ts";
import { meetsTerms, termsOfEdit } from "../../src/approvals/terms.ts";
import {
  A,
  B,
  budget,
  FINANCE,
  holdOf,
  inWords,
  judged,
  LEGAL,
  LIVE_KEYS,
  member,
  ONE,
  REQUEST,
  TWO,
} from "./plain-holds.ts";

const EDITABLE = { quorum: 1, editable: true };

describe("an edit", () => {
  const refusal = (fields, editor = A, digest = "digest") =>
    inWords(editRefusal(holdOf({ terms: [EDITABLE], ...fields }), editor, digest));
  const edit = (edited, fields?) => afterEdit(holdOf(fields), A, judged(edited), LIVE_KEYS);
  const reasons = [{ message: "one" }, { message: "two" }];

  test("needs every term to be editable", () => {
    expect(refusal({ terms: [EDITABLE, EDITABLE] })).toBeUndefined();
    expect(refusal({ terms: [EDITABLE, ...ONE] })).toBe(
      "vote_not_allowed: This call cannot be edited, since not every term is editable. Approve or deny it.",
    );
  });

  test("is refused where a vote would be", () => {
    expect(refusal({}, member("agent"))).toMatch(/^vote_not_allowed: The requester/);
    expect(refusal({}, A, "other")).toMatch(/^digest_mismatch/);
    expect(refusal({ status: "superseded" })).toMatch(/^invalid_state/);
  });

  test.each([
    { verdict: "BLOCK" },
    { verdict: "BLOCK", doubts: [{ code: "frozen" }] },
    { doubts: [{ code: "arguments_invalid" }] },
  ])("is refused when it is judged %j", (edited) => {
    const message = "The edit is refused, and the hold is unchanged: one; two";
    expect(() => edit({ reasons, ...edited })).toThrow(expect.objectContaining({ code: "edit_refused", message }));
  });

  test("opens no hold when the rules fail", () => {
    const doubts = [{ code: "unbound_tool" }, { code: "advice_error", retryable: true }];
    expect(() => edit({ reasons, doubts })).toThrow(
      expect.objectContaining({ code: "judgement_failed", message: "The edit could not be judged: one; two" }),
    );
  });

  test("begins with the editor's vote and no other", () => {
    expect(edit({})).toEqual({ status: "approved", votes: [A], terms: ONE });
    expect(edit({}, { terms: TWO, votes: [B] })).toEqual({ status: "pending", votes: [A], terms: TWO });
    expect(edit({ terms: [LEGAL] })).toEqual({ status: "pending", votes: [A], terms: [LEGAL] });
  });

  test("begins with no vote if it newly passes a budget", () => {
    const budgets = budget(true);
    expect(edit({ budgets })).toEqual({ status: "pending", votes: [], terms: ONE });
    expect(edit({ budgets }, { call: { budgets } })).toEqual({ status: "approved", votes: [A], terms: ONE });
  });

  test("must still meet the old hold's terms at its release", () => {
    const hold = holdOf({ status: "approved", votes: [A], call: { reasons: [], edit: { terms: TWO } } });
    expect(afterRelease(hold, judged({ verdict: "ACT" }), LIVE_KEYS).change).toEqual({ status: "pending", terms: TWO });
  });
});

describe("an edit of a sibling", () => {
  const changeOf = (fields) => afterSiblingEdit(holdOf({ status: "approved", ...fields }), member("A"), LIVE_KEYS);
  const call = { reasons: [], round: 2 };

  test.each([
    ["pending", ONE, [B], []],
    ["pending", TWO, [A, B], [A]],
    ["approved", ONE, [A, B], [A]],
  ])("drops others' approvals and any reuse, and leaves the hold %s", (status, terms, votes, kept) => {
    expect(changeOf({ terms, votes })).toEqual({ status, call, votes: kept, standing_until: null, reuse_of: null });
  });

  test.each([
    ["that only the editor approved", { status: "approved", votes: [A] }],
    ["that has no vote", { status: "pending" }],
    ["that a standing approval covers", { status: "approved", reuse_of: "standing" }],
  ])("only begins a new round of a hold %s", (_name, fields) => {
    expect(changeOf(fields)).toEqual({ status: fields.status, call });
  });

  test.each([
    ["that was released", { status: "released", votes: [B] }],
    ["that has expired", { lapsed: true, votes: [B] }],
  ])("changes no hold %s", (_name, fields) => expect(changeOf(fields)).toBeUndefined());
});

describe("the terms of an edit", () => {
  const OPEN = { quorum: 1, allow_end_user: true };

  test.each([
    ["keep the old ones for a call that has none", [FINANCE], [], [FINANCE]],
    ["have a term of both once", [FINANCE, LEGAL], [LEGAL], [FINANCE, LEGAL]],
    ["add a new term after the old", [FINANCE], [LEGAL], [FINANCE, LEGAL]],
    ["add what a quorum has grown by", ONE, [{ quorum: 3 }], [...ONE, ...TWO]],
    ["keep a quorum that has shrunk", TWO, ONE, TWO],
    ["let a group's member meet an old term for anyone", ONE, [FINANCE], [FINANCE]],
    ["let a group's member meet a new term for anyone", [FINANCE], ONE, [FINANCE]],
    ["admit the end user if both do", [OPEN], [OPEN], [OPEN]],
    ["admit no end user whom the old ones did not", ONE, [OPEN], ONE],
    ["admit no end user whom the new ones do not", [OPEN], ONE, ONE],
    ["allow no reuse", [{ quorum: 1, reuse: { key: "k", seconds: 60 } }], [], ONE],
    ["allow another edit if every term does", [EDITABLE], [EDITABLE], [EDITABLE]],
    ["allow no other edit if a new term does not", [EDITABLE], ONE, ONE],
  ])("%s", (_name, old, own, terms) => expect(termsOfEdit(old, own)).toStrictEqual(terms));

  const meets = (terms, voters) => meetsTerms({ ...REQUEST, end_user_names: ["user-456"], terms }, voters);
  const END_USERS = [member("user-123"), member("user-456")];

  test("are not met by two end users of one request, when the new ones admit neither", () => {
    const terms = termsOfEdit([{ ...OPEN, quorum: 2 }], ONE);
    expect(meets(terms, END_USERS)).toBe(false);
    expect(meets(terms, [END_USERS[0], A])).toBe(true);
  });
});
