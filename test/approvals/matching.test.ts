import { describe, expect, test } from "vitest";
import { ConversationKeys, matchHolds, WITH_OTHERS } from "../../src/approvals/matching.ts";
import { shareRun } from "../../src/base/json/frozen.ts";

const idOf = (number) => `rcpt_${number.toString(16).padStart(32, "0")}`;
const SOURCE = { scope: { principal: "agent" }, identifiers: { user: "u-1" }, conversation: ["be brief", "pay"] };
const keysOf = (changes = {}) => ConversationKeys.of({ ...SOURCE, ...changes });
const [MONEY, LARGE] = ["money", "large"].map((code) => ({ code, message: code }));
const QUESTION = { verdict: "ASK", reasons: [MONEY, LARGE], terms: [{ quorum: 1 }, { quorum: 2, group: "legal" }] };

const call = (name, changes = {}, context = name) => ({
  judgement: { id: name, call_digest: name, doubts: [], ...QUESTION, ...changes },
  context,
});

const hold = (number, name, changes = {}, keys = keysOf()) => ({
  id: idOf(number),
  status: "approved",
  group: "first",
  join_key: keys.joinKey(name),
  join_basis: { length: keys.length, context: name },
  ...QUESTION,
  ...changes,
});

/** The number of the hold that answers each call. */
function matched(choices, holds, keys = keysOf(), sharesLive = true) {
  const found = matchHolds(keys, choices, holds, sharesLive);
  return Object.fromEntries(Array.from(found, ([name, { id }]) => [name, Number.parseInt(id.slice(5), 16)]));
}

describe.each(["pending", "approved", "denied"])("a hold that is %s", (status) => {
  const answers = (changes) => matched([[call("pay")]], [hold(1, "pay", { status })], keysOf(changes)).pay === 1;
  const goingOn = (...items) => ({ conversation: [...SOURCE.conversation, ...items] });

  test.each([
    ["its own conversation", {}],
    ["identifiers that were sent empty", { identifiers: { session: null, user: "u-1", run: "", agent: undefined } }],
    ["a conversation that goes on and names it", goingOn({ text: `see ${idOf(7)} and ${idOf(1)}.` }, "again")],
  ])("answers %s", (_what, changes) => expect(answers(changes)).toBe(true));

  test.each([
    ["another caller", { scope: { principal: "other" } }],
    ["another value of an identifier", { identifiers: { user: "u-2" } }],
    ["the same value under another name", { identifiers: { session: "u-1" } }],
    ["no identifier", { identifiers: {} }],
    ["another first item", { conversation: ["be kind", "pay"] }],
    ["another last item", { conversation: ["be brief", "pay twice"] }],
    ["a shorter conversation that names it", { conversation: [idOf(1)] }],
    ["another conversation that names it", { conversation: ["be brief", "hello", idOf(1)] }],
    ["a conversation that goes on and names another hold", goingOn(idOf(2))],
    [
      "a conversation that has named 200 others since",
      goingOn(...Array.from({ length: 201 }, (_, at) => idOf(at + 1))),
    ],
  ])("does not answer %s", (_what, changes) => expect(answers(changes)).toBe(false));

  test("does not answer another call", () => {
    expect(matched([[call("wire", {}, "pay")]], [hold(1, "pay", { status })])).toEqual({});
  });

  test("whose conversation was empty answers only an empty one", () => {
    const empty = keysOf({ conversation: [] });
    const holds = [hold(1, "pay", { status }, empty)];
    expect(matched([[call("pay")]], holds, empty)).toEqual({ pay: 1 });
    expect(matched([[call("pay")]], holds, keysOf({ conversation: [idOf(1)] }))).toEqual({});
  });
});

test("an empty conversation with no identifier has no keys", () => {
  expect(keysOf({ conversation: [], identifiers: { user: "", session: null } })).toBeUndefined();
  expect(keysOf({ identifiers: {} })).toBeDefined();
  expect(keysOf({ conversation: [] })).toBeDefined();
});

test("the order of an item's fields makes no difference", () => {
  const keyOf = (item) => keysOf({ conversation: [item] }).joinKey("pay");
  expect(keyOf({ role: "user", content: "pay" })).toBe(keyOf({ content: "pay", role: "user" }));
});

test("a conversation names only what has the form of a hold's id", () => {
  expect([...keysOf({ conversation: ["hello", `rcpt_1 ${idOf(3)}`] }).named]).toEqual([idOf(3)]);
});

describe("what the approver was asked", () => {
  const DIFFERENT = [
    ["verdict", call("pay", { verdict: "ACT" })],
    ["reasons", call("pay", { reasons: [MONEY] })],
    ["words of a reason", call("pay", { reasons: [MONEY, { ...LARGE, message: "huge" }] })],
    ["terms", call("pay", { terms: [{ quorum: 1 }, { quorum: 2, group: "finance" }] })],
    ["context", call("pay", {}, "another schema")],
    ["failing rules", call("pay", { doubts: [{ code: "unbound_tool" }, { code: "advice_error" }] })],
  ];

  test.each(DIFFERENT)("a call with other %s joins no live hold, but is still denied", (_what, other) => {
    expect(matched([[other]], [hold(1, "pay")])).toEqual({});
    expect(matched([[other]], [hold(1, "pay", { status: "denied" })])).toEqual({ pay: 1 });
  });

  test.each([
    ["the order of reasons", { reasons: [LARGE, MONEY] }, {}],
    ["the order of terms", { terms: QUESTION.terms.toReversed() }, {}],
    ["a lifetime", { terms: [{ quorum: 1, ttl_seconds: 5 }] }, { terms: [{ quorum: 1 }] }],
    ["the default terms", { terms: [] }, { terms: [{ quorum: 1 }] }],
    ["the note on a call that is held for its neighbours", {}, { reasons: [WITH_OTHERS, MONEY, LARGE] }],
    ["that note as an older hold words it", {}, { reasons: [{ code: "held_with_choice", message: "" }, MONEY, LARGE] }],
  ])("%s makes no difference", (_what, ofCall, ofHold) => {
    expect(matched([[call("pay", ofCall)]], [hold(1, "pay", ofHold)])).toEqual({ pay: 1 });
  });
});

test.each(["released", "blocked", "expired"])("a hold that is %s answers nothing", (status) => {
  expect(matched([[call("pay")]], [hold(1, "pay", { status })])).toEqual({});
});

test("where live holds are not shared, only a denial answers", () => {
  expect(matched([[call("pay")]], [hold(1, "pay")], keysOf(), false)).toEqual({});
  expect(matched([[call("pay")]], [hold(1, "pay", { status: "denied" })], keysOf(), false)).toEqual({ pay: 1 });
});

describe("the calls of a choice", () => {
  const both = [[call("pay"), call("wire")]];
  const pair = (number, group, ...statuses) =>
    ["pay", "wire"].map((name, at) => hold(number + at, name, { group, status: statuses[at] }));

  test("join all the holds of one choice, or none", () => {
    expect(matched(both, pair(1, "a", "pending", "approved"))).toEqual({ pay: 1, wire: 2 });
    expect(matched(both, [...pair(1, "a", "approved", "released"), ...pair(3, "b", "released", "approved")])).toEqual(
      {},
    );
  });

  test("prefer a choice that is wholly approved, and then the first", () => {
    const [partly, pending] = [pair(1, "a", "approved", "pending"), pair(3, "b", "pending", "pending")];
    expect(matched(both, [...partly, ...pending])).toEqual({ pay: 1, wire: 2 });
    expect(matched(both, [...partly, ...pair(5, "c", "approved", "approved")])).toEqual({ pay: 5, wire: 6 });
  });

  test("use no approval when one of them was denied", () => {
    const holds = [...pair(1, "a", "approved", "approved"), hold(3, "wire", { group: "b", status: "denied" })];
    expect(matched(both, holds)).toEqual({ wire: 3 });
  });

  test("that standing approvals cover join only holds that votes have approved", () => {
    const covered = [both[0].map((each) => ({ ...each, covered: true }))];
    const approved = pair(1, "a", "approved", "approved");
    expect(matched(covered, approved)).toEqual({ pay: 1, wire: 2 });
    expect(matched(covered, pair(1, "a", "pending", "pending"))).toEqual({});
    expect(
      matched(
        covered,
        approved.map((each) => ({ ...each, reuse_of: idOf(9) })),
      ),
    ).toEqual({});
  });

  test("join pending holds if only one of them is covered", () => {
    const partly = [[{ ...call("pay"), covered: true }, call("wire")]];
    expect(matched(partly, pair(1, "a", "pending", "pending"))).toEqual({ pay: 1, wire: 2 });
  });

  test("do not share an approval with an equal choice of the same request", () => {
    expect(matched([[call("pay")], [call("pay", { id: "twin" })]], [hold(1, "pay")])).toEqual({ pay: 1 });
  });
});

test("runs that requests share give the keys that copies of them do, whatever came before them last time", () => {
  const [one, two] = [[{ text: "a" }, { text: idOf(1) }], [{ text: idOf(2) }]].map(shareRun);
  const summary = (keys) => [[...keys.named], Array.from({ length: 7 }, (_, length) => keys.joinKey("pay", length))];
  for (const changes of [
    { conversation: [...one, ...two] },
    { conversation: [...one, ...two, { text: idOf(3) }] },
    { conversation: [...one, ...two], scope: "another" },
    { conversation: [...one, "between", ...two] },
    { conversation: [...two, ...one, ...two] },
  ]) {
    expect(summary(keysOf(changes))).toEqual(summary(keysOf(structuredClone(changes))));
  }
});
