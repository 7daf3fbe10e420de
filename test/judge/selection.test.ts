import { describe, expect, test } from "vitest";
import { shapeReader } from "../../src/base/json/shape.ts";
import { ChoiceReport, COMPLETION_DOUBTS, checkSelection } from "../../src/judge/selection.ts";
import { completionStatus, isCutShort, reachedTokenCap } from "../../src/protocols/chat/finish.ts";

const reports = shapeReader(ChoiceReport);
const SATISFIED = { requested: "auto", status: "satisfied" };
const reportOf = (selection_contract, status) => ({
  index: 0,
  provider_finish_reason: "stop",
  selection_contract,
  completion_contract: { status },
});

describe("a completion", () => {
  const DOUBTS = {
    reported_complete: [],
    incomplete: [{ code: "completion_incomplete", message: "the model was cut off" }],
    filtered: [{ code: "completion_filtered", message: "the provider filtered the reply" }],
    unverified: [{ code: "completion_unverified", message: "no known finish reason, or the token cap was reached" }],
  };

  test.each([
    ["stop", "reported_complete", "unverified"],
    ["tool_calls", "reported_complete", "unverified"],
    ["function_call", "reported_complete", "unverified"],
    ["length", "incomplete", "incomplete"],
    ["error", "incomplete", "incomplete"],
    ["content_filter", "filtered", "filtered"],
    ...["tool_use", "tool_call", "end_turn", "eos", "eos_token", "STOP", "COMPLETE", "TOOL_CALL"].map((reason) => [
      reason,
      "reported_complete",
      "unverified",
    ]),
    ...["max_tokens", "model_length", "model_context_window_exceeded", "abort", "MAX_TOKENS", "ERROR"].map((reason) => [
      reason,
      "incomplete",
      "incomplete",
    ]),
    ...["content_filtered", "guardrail_intervened", "refusal", "SAFETY"].map((reason) => [
      reason,
      "filtered",
      "filtered",
    ]),
    ...[null, "", "pause_turn", "malformed_tool_use", "constructor"].map((reason) => [
      reason,
      "unverified",
      "unverified",
    ]),
  ])("that ends with %j is %s, and at the token cap %s", (reason, status, capped) => {
    expect([completionStatus(reason, false), completionStatus(reason, true)]).toEqual([status, capped]);
    expect(isCutShort(reason)).toBe(status === "incomplete" || status === "filtered");
    expect(COMPLETION_DOUBTS[status]).toEqual(DOUBTS[status]);
    expect(reports.check(reportOf(SATISFIED, status)).ok).toBe(true);
  });

  test.each([
    [{ max_tokens: 10 }, { completion_tokens: 9 }, false],
    [{ max_tokens: 10 }, { completion_tokens: 10 }, true],
    [{ max_tokens: 99, max_completion_tokens: "10" }, { completion_tokens: "11" }, true],
    [{ max_tokens: null, max_completion_tokens: -1 }, { completion_tokens: 10 }, false],
    [{ max_tokens: 10 }, null, false],
    [{}, { completion_tokens: 10 }, false],
  ])("of %j that used %j reached its cap: %s", (body, usage, reached) => {
    expect(reachedTokenCap(body, usage, [{ bytes: 1 }], (written) => written)).toEqual([reached]);
  });

  test.each([
    ["a sum under the cap", 99, [400, 4], [false, false]],
    ["two alike that each stayed well under it", 120, [240, 240], [false, false]],
    ["two alike that came near it", 150, [300, 300], [true, true]],
    ["a sum that all must have reached", 200, [10, 400], [true, true]],
    ["a long one beside a short one", 120, [400, 100], [true, false]],
    ["one too short to have reached it", 120, [99, 21], [false, false]],
    ["one just long enough", 120, [100, 20], [true, false]],
    ["a sum that may be one choice's count", 100, [300, 300, 60], [true, true, false]],
    ["tokens that no text shows", 170, [70, 30], [true, true]],
    ["reasoning that may all be one choice's", 120, [200, 200], [true, true], 30],
    ["too little reasoning to matter", 120, [200, 200], [false, false], 28],
    ["a last call with no arguments", 120, [-50, 400], [true, true]],
  ])(
    "of several choices with a cap of 100 is judged apart: %s",
    (_what, used, sizes, reached, reasoning_tokens = 0) => {
      const usage = { completion_tokens: used, completion_tokens_details: { reasoning_tokens } };
      const measure = (size) => ({ bytes: Math.abs(size), endsBlank: size < 0 });
      expect(reachedTokenCap({ max_tokens: 100 }, usage, sizes, measure)).toEqual(reached);
    },
  );
});

describe("a selection", () => {
  const tools = new Map(["read", "pay"].map((name) => [name, {}]));
  const [read, pay, wipe] = ["read", "pay", "wipe"].map((name) => ({ kind: "function", name }));
  const onlyRead = { type: "function", function: { name: "read" } };
  const SEVERAL = "parallel_tool_calls is false and the model made several calls";

  test.each([
    ["auto", true, [], "satisfied", []],
    ["none", true, [], "satisfied", []],
    ["required", true, [], "violated", []],
    [onlyRead, true, [], "violated", []],
    ["required", true, [read, { ...pay, kind: "legacy" }], "satisfied", [null, null]],
    [onlyRead, false, [read], "satisfied", [null]],
    [onlyRead, true, [read, pay], "violated", [null, "tool_choice names another tool"]],
    ["none", true, [read], "violated", ['tool_choice is "none"']],
    ["auto", true, [wipe], "violated", ["no such tool was offered"]],
    ["auto", true, [{ ...read, kind: "unknown" }], "violated", ["it is of no known type of call"]],
    ["auto", true, [{ ...read, kind: "custom" }], "violated", ["it is a custom call to a function tool"]],
    ["auto", false, [read, read], "violated", [SEVERAL, SEVERAL]],
  ])("of %j, with parallel calls %s, by %j is %s", (choice, parallel, calls, status, messages) => {
    const [mode, only] = choice === onlyRead ? ["required", new Set(["read"])] : [choice];
    const { contract, doubts } = checkSelection({ tools, mode, only, parallel, requested: choice }, calls);
    expect(contract).toEqual({ requested: choice, status });
    expect(doubts).toEqual(messages.map((message) => (message ? [{ code: "selection_violated", message }] : [])));
    expect(reports.check(reportOf(contract, "filtered")).ok).toBe(true);
  });
});
