// What one choice says of its calls: whether they are those asked for, and whether the model finished them.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, OneOf } from "../base/json/shape.ts";
import type { JsonObject } from "../base/json/value.ts";
import { type Selection, ToolChoice } from "../contract/tools.ts";
import type { Doubt } from "./doubts.ts";

/** As the provider's reply, or the caller of `assess`, gave it. */
export interface ToolCall {
  form: "function" | "legacy" | "other";
  id: string;
  name: string;
  /** The text that is judged, and that leaves. */
  arguments: string;
  /** Normalised, with unknown fields kept. A legacy call is wrapped as a function call. */
  tool_call: JsonObject;
  /** What normalising changed. */
  notes: string[];
}

const CompletionStatus = OneOf(["reported_complete", "incomplete", "filtered", "unverified"], {
  description: "`reported_complete` repeats what the provider said, and proves nothing about the arguments.",
});
export type CompletionStatus = Static<typeof CompletionStatus>;

export const ChoiceReport = Closed({
  index: Type.Integer(),
  provider_finish_reason: Type.Unknown({ description: "As sent, or null." }),
  selection_contract: Closed({ requested: ToolChoice, status: OneOf(["satisfied", "violated"]) }),
  completion_contract: Closed({ status: CompletionStatus }),
});
export type ChoiceReport = Static<typeof ChoiceReport>;

/** OpenAI's finish reasons, then those of other providers, which their compatible endpoints pass on. */
const REASONS: [CompletionStatus, string[]][] = [
  ["reported_complete", ["stop", "tool_calls", "function_call"]],
  ["reported_complete", ["tool_use", "tool_call", "end_turn", "eos", "eos_token", "STOP", "COMPLETE", "TOOL_CALL"]],
  ["incomplete", ["length", "error"]],
  ["incomplete", ["max_tokens", "model_length", "model_context_window_exceeded", "abort", "MAX_TOKENS", "ERROR"]],
  ["filtered", ["content_filter"]],
  ["filtered", ["content_filtered", "guardrail_intervened", "refusal", "SAFETY"]],
];
const STATUS_OF_REASON = new Map<unknown, CompletionStatus>(
  REASONS.flatMap(([status, reasons]) => reasons.map((reason) => [reason, status])),
);

export const COMPLETION_DOUBTS: Record<CompletionStatus, Doubt[]> = {
  reported_complete: [],
  incomplete: [{ code: "completion_incomplete", message: "the model was cut off" }],
  filtered: [{ code: "completion_filtered", message: "the provider filtered the reply" }],
  unverified: [{ code: "completion_unverified", message: "no known finish reason, or the token cap was reached" }],
};

/** Whether the provider says that it stopped the model. */
export const isCutShort = (finishReason: unknown): boolean =>
  ["incomplete", "filtered"].includes(completionStatus(finishReason, false));

export function completionStatus(finishReason: unknown, reachedCap: boolean): CompletionStatus {
  const status = STATUS_OF_REASON.get(finishReason) ?? "unverified";
  return status === "reported_complete" && reachedCap ? "unverified" : status;
}

export const forcesCall = ({ choice }: Selection): boolean => choice !== "auto" && choice !== "none";

function violation({ tools, choice, parallel }: Selection, call: ToolCall, count: number): string | undefined {
  if (call.form === "other") return "it is not a function call";
  if (!tools.has(call.name)) return "the request supplied no such tool";
  if (choice === "none") return 'tool_choice is "none"';
  if (typeof choice === "object" && choice.function.name !== call.name) return "tool_choice names another tool";
  if (!parallel && count > 1) return "parallel_tool_calls is false and the model made several calls";
  return undefined;
}

/** `doubts` has one list for each call. */
export function checkSelection(
  selection: Selection,
  calls: readonly ToolCall[],
): { contract: ChoiceReport["selection_contract"]; doubts: Doubt[][] } {
  const doubts = calls.map((call): Doubt[] => {
    const message = violation(selection, call, calls.length);
    return message === undefined ? [] : [{ code: "selection_violated", message }];
  });
  const violated = calls.length === 0 ? forcesCall(selection) : doubts.some((list) => list.length > 0);
  return { contract: { requested: selection.choice, status: violated ? "violated" : "satisfied" }, doubts };
}
