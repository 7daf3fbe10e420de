import { describe, expect, test } from "vitest";
import { dispositionsOf } from "../../src/judge/disposition.ts";
import { isAdviceError } from "../../src/judge/doubts.ts";
import { decide, NO_RULING } from "../../src/judge/verdict.ts";

describe("the verdict", () => {
  const reason = (code) => ({ code, message: `because of ${code}` });
  const REASONS = {
    block: reason("block"),
    ask: reason("ask"),
    act: reason("act"),
    doubt: reason("unbound_tool"),
    error: { code: "advice_error", message: "it threw" },
    approval: { code: "approval_required", message: "a rule asks for approval" },
    nothing: { code: "no_rule_allows", message: "no rule allows this call" },
  };

  test.each([
    ["nothing", "ASK", "nothing"],
    ["act", "ACT", "act"],
    ["ask", "ASK", "ask"],
    ["block", "BLOCK", "block"],
    ["doubt", "ASK", "doubt"],
    ["error", "ASK", "error"],
    ["approval", "ASK", "approval"],
    ["act ask", "ASK", "ask"],
    ["act doubt", "ASK", "doubt"],
    ["act error", "ASK", "error"],
    ["act approval", "ASK", "approval"],
    ["act block", "BLOCK", "block"],
    ["ask approval", "ASK", "ask"],
    ["block approval", "BLOCK", "block"],
    ["block error", "BLOCK", "block error"],
    ["act ask doubt error approval", "ASK", "doubt error ask"],
    ["act ask doubt error approval block", "BLOCK", "block doubt error ask"],
  ])("with %s is %s, for %s", (present, verdict, shown) => {
    const only = (name, value = REASONS[name]) => (present.split(" ").includes(name) ? [value] : []);
    const sets = { block: only("block"), ask: only("ask"), act: only("act") };
    const ruling = { ...sets, approval: only("approval", { quorum: 1 }), errors: only("error", "it threw") };
    expect(decide(only("doubt"), ruling)).toEqual({
      verdict,
      reasons: shown.split(" ").map((name) => REASONS[name]),
      doubts: [...only("doubt"), ...only("error")],
    });
  });

  const allowing = { ...NO_RULING, act: [REASONS.act] };

  test("is BLOCK for a freeze alone, whatever the rules say", () => {
    const doubts = [REASONS.doubt, reason("frozen")];
    expect(decide(doubts, allowing)).toEqual({ verdict: "BLOCK", reasons: [reason("frozen")], doubts });
  });

  test("is ASK if the rules read a history that has a gap", () => {
    const doubt = { code: "transcript_incomplete", message: "the rules read the history, but it was trimmed" };
    const decision = decide([], { ...allowing, history_gap: "it was trimmed" });
    expect(decision).toEqual({ verdict: "ASK", reasons: [doubt], doubts: [doubt] });
  });

  test.each([true, false])("keeps whether a failure of the rules may pass: %s", (retryable) => {
    const { doubts } = decide([], { ...allowing, errors: ["it threw"], retryable });
    expect(doubts).toStrictEqual([retryable ? { ...REASONS.error, retryable } : REASONS.error]);
  });

  test("is ASK when no rule ran", () => {
    expect(NO_RULING).toEqual({ block: [], ask: [], act: [], approval: [], errors: [] });
    expect(decide([], NO_RULING)).toEqual({ verdict: "ASK", reasons: [REASONS.nothing], doubts: [] });
  });
});

describe("the disposition", () => {
  const call = (verdict, ...codes) => ({ verdict, doubts: codes.map((code) => ({ code, message: "" })) });
  const [ACT, ASK, BLOCK] = [call("ACT"), call("ASK"), call("BLOCK")];
  const APPROVABLE = [
    "unbound_tool",
    "argument_mismatch",
    "policy_not_found",
    "target_mismatch",
    "context_invalid",
    "number_inexact",
    "completion_unverified",
    "transcript_incomplete",
    "parse_incomplete",
    "calls_hidden",
  ];
  const UNSOUND = ["selection_violated", "completion_incomplete", "completion_filtered"];

  test.each([
    ["ACT", ACT, "pending", "leaves", "leaves"],
    ["ASK", ASK, "pending", "leaves", "pending"],
    ["BLOCK", BLOCK, "blocked", "leaves", "blocked"],
    ...APPROVABLE.map((code) => [code, call("ASK", code), "pending", "leaves", "pending"]),
    ["a timeout", { ...ASK, doubts: [{ code: "advice_error", retryable: true }] }, "pending", "leaves", "pending"],
    ["an error that would recur", call("ASK", "advice_error"), "blocked", "leaves", "blocked"],
    ["arguments_invalid", call("ASK", "unbound_tool", "arguments_invalid"), "blocked", "leaves", "blocked"],
    ...UNSOUND.map((code) => [code, call("ASK", "unbound_tool", code), "blocked", "blocked", "blocked"]),
  ])("of a lone call with %s, in hold, annotate and enforce", (_name, judged, ...dispositions) => {
    expect(["hold", "annotate", "enforce"].flatMap((mode) => dispositionsOf(mode, [judged]))).toEqual(dispositions);
  });

  test.each([
    ["hold", [ACT, BLOCK, ASK], "pending blocked pending"],
    ["annotate", [ACT, call("ASK", "selection_violated"), BLOCK], "leaves blocked leaves"],
    ["annotate", [ACT, call("BLOCK", "unbound_tool", "frozen")], "leaves blocked"],
    ["observe", [BLOCK, call("ASK", ...UNSOUND), call("BLOCK", "unbound_tool", "frozen")], "leaves leaves blocked"],
    ["enforce", [ACT, ACT], "leaves leaves"],
    ["enforce", [ACT, ASK], "pending pending"],
    ["enforce", [ACT, ASK, BLOCK], "blocked blocked blocked"],
    ["enforce", [call("ASK", "arguments_invalid"), ACT], "blocked blocked"],
    ["enforce", [], ""],
  ])("of the calls of one choice in %s (%#)", (mode, calls, dispositions) => {
    expect(dispositionsOf(mode, calls).join(" ")).toBe(dispositions);
  });
});

test("of a decision's doubts, only a failure of the rules is an advice error", () => {
  const { doubts } = decide([{ code: "unbound_tool", message: "no binding" }], { ...NO_RULING, errors: ["it threw"] });
  expect(doubts.filter(isAdviceError).map(({ message }) => message)).toEqual(["it threw"]);
});
