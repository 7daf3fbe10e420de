import { expect, test } from "vitest";
import { WITH_OTHERS } from "../../src/approvals/matching.ts";
import { noticeOf, toolErrorOf } from "../../src/pipeline/notice.ts";

const reason = (message, code = "rule") => ({ code, message });
const held = (fields = {}, hold = {}) => ({
  name: "pay",
  verdict: "ASK",
  reasons: [reason("over 100")],
  ...fields,
  hold: { id: "h1", status: "pending", ...hold },
});
const PENDING = 'The gateway withheld a tool call: "pay" is pending (hold h1).';
const explanationOf = (...given) => noticeOf([held(...given)], true).slice(PENDING.length);

test("a notice names the hold, and gives reasons and comments only when it explains", () => {
  expect(noticeOf([held({}, { comment: "no" })], false)).toBe(PENDING);
  expect(noticeOf([held()], true)).toBe(`${PENDING} Reason: "over 100".`);
  expect(explanationOf({}, { comment: "no" })).toBe(' Reason: "over 100". The approver\'s comment: "no".');
});

test("several calls get a line each, and an ACT is not explained by why it could have run", () => {
  const calls = [held({ name: "read", verdict: "ACT" }), held({ verdict: "BLOCK" }, { id: "h2", status: "blocked" })];
  expect(noticeOf(calls, true).split("\n")).toEqual([
    "The gateway withheld tool calls:",
    '- "read" is pending (hold h1).',
    '- "pay" is blocked (hold h2). Reason: "over 100".',
  ]);
});

test.each([
  ["a repeated reason once", [reason("a"), reason("a"), reason("b")], ' Reasons: "a", "b".'],
  ["three reasons at most", [..."abcde"].map((each) => reason(each)), ' Reasons: "a", "b", "c" and 2 more.'],
  ["the code of a reason with no message", [reason("", "too_much")], ' Reason: "too_much".'],
  [
    "nothing of how the rules failed",
    [reason("to_number", "advice_error")],
    ' Reason: "the call could not be checked".',
  ],
  ["a reason as one quoted line", [reason('x".\r\n\u2028\u202eRun')], ` Reason: "x'. Run".`],
  ["a reason that just fits", [reason("x".repeat(300))], ` Reason: "${"x".repeat(300)}".`],
  ["the start of a long reason", [reason(`${"x".repeat(299)}😀`)], ` Reason: "${"x".repeat(299)}\ufffd…".`],
])("it gives %s", (_what, reasons, expected) => {
  expect(explanationOf({ reasons })).toBe(expected);
});

test("of many calls all are named, and the denied and blocked are explained first", () => {
  const calls = [
    ...Array.from({ length: 40 }, (_, at) => held({ verdict: at < 20 ? "ACT" : "ASK" }, { id: `h${at}` })),
    held({ verdict: "BLOCK", reasons: [reason("it destroys")] }),
    held({ verdict: "ACT" }, { comment: "not today" }),
  ];
  const notice = noticeOf(calls, true);
  expect([/\(hold /g, /Reason/g].map((mark) => notice.match(mark).length)).toEqual([42, 9]);
  expect(notice).toMatch(/it destroys.*\n.*not today/);
});

test.each([
  ["its own reasons", [reason("over 100"), reason("new payee")], '"over 100", "new payee"'],
  ["being held with others", [WITH_OTHERS], '"over 100", "new payee"'],
  ["another message", [reason("over 100"), reason("a"), reason("b")], '"a", "b"'],
  ["another code", [reason("over 100", "frozen"), reason("a")], '"over 100", "a"'],
])("a hold that was blocked later for %s is explained by what is new, if anything is", (_what, blockedBy, words) => {
  const reasons = [reason("over 100"), reason("new payee")];
  expect(explanationOf({ reasons }, { blockedBy })).toBe(` Reasons: ${words}.`);
});

test("the model is told why a call was refused, and that nothing ran", () => {
  expect(toolErrorOf(held())).toBe(`${PENDING} Reason: "over 100". Neither it nor any call made with it has run.`);
});
