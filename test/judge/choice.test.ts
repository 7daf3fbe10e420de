import { describe, expect, test } from "vitest";
import { shapeReader } from "../../src/json/shape.ts";
import {
  ChoiceReport,
  COMPLETION_DOUBTS,
  checkSelection,
  completionStatus,
  reachedTokenCap,
} from "../../src/judge/choice.ts";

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
    ...[null, "", "STOP", "constructor"].map((reason) => [reason, "unverified", "unverified"]),
  ])("that ends with %j is %s, and at the token cap %s", (reason, status, capped) => {
    expect([completionStatus(reason, false), completionStatus(reason, true)]).toEqual([status, capped]);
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
    expect(reachedTokenCap(body, usage)).toBe(reached);
  });
});

describe("a selection", () => {
  const tools = new Map(["read", "pay"].map((name) => [name, {}]));
  const [read, pay, wipe] = ["read", "pay", "wipe"].map((name) => ({ form: "function", name }));
  const onlyRead = { type: "function", function: { name: "read" } };
  const SEVERAL = "parallel_tool_calls is false and the model made several calls";

  test.each([
    ["auto", true, [], "satisfied", []],
    ["none", true, [], "satisfied", []],
    ["required", true, [], "violated", []],
    [onlyRead, true, [], "violated", []],
    ["required", true, [read, { ...pay, form: "legacy" }], "satisfied", [null, null]],
    [onlyRead, false, [read], "satisfied", [null]],
    [onlyRead, true, [read, pay], "violated", [null, "tool_choice names another tool"]],
    ["none", true, [read], "violated", ['tool_choice is "none"']],
    ["auto", true, [wipe], "violated", ["the request supplied no such tool"]],
    ["auto", true, [{ ...read, form: "other" }], "violated", ["it is not a function call"]],
    ["auto", false, [read, read], "violated", [SEVERAL, SEVERAL]],
  ])("of %j, with parallel calls %s, by %j is %s", (choice, parallel, calls, status, messages) => {
    const { contract, doubts } = checkSelection({ tools, choice, parallel }, calls);
    expect(contract).toEqual({ requested: choice, status });
    expect(doubts).toEqual(messages.map((message) => (message ? [{ code: "selection_violated", message }] : [])));
    expect(reports.check(reportOf(contract, "filtered")).ok).toBe(true);
  });
});
