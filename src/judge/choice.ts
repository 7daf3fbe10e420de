// What one choice says of its calls: whether they are those asked for, and whether the model finished them.

import { type Static, Type } from "@sinclair/typebox";
import { type Selection, ToolChoice } from "../contract/tools.ts";
import { Closed, OneOf } from "../json/shape.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import type { Doubt } from "./doubts.ts";

/** As the provider's reply, or the caller of `assess`, gave it. */
export interface Call {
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

const STATUS_OF_REASON = new Map<unknown, CompletionStatus>([
  ["stop", "reported_complete"],
  ["tool_calls", "reported_complete"],
  ["function_call", "reported_complete"],
  ["length", "incomplete"],
  ["error", "incomplete"],
  ["content_filter", "filtered"],
]);

export const COMPLETION_DOUBTS: Record<CompletionStatus, Doubt[]> = {
  reported_complete: [],
  incomplete: [{ code: "completion_incomplete", message: "the model was cut off" }],
  filtered: [{ code: "completion_filtered", message: "the provider filtered the reply" }],
  unverified: [{ code: "completion_unverified", message: "no known finish reason, or the token cap was reached" }],
};

/** `Number` throws on an object whose `toString` is data. */
const numberOf = (value: unknown): number => (isObject(value) || Array.isArray(value) ? Number.NaN : Number(value));

/** Some providers label a call that the cap cut short as finished. */
export function reachedTokenCap(body: JsonObject, usage: unknown): boolean {
  const used = isObject(usage) ? numberOf(usage.completion_tokens) : Number.NaN;
  return [body.max_tokens, body.max_completion_tokens].map(numberOf).some((cap) => cap > 0 && used >= cap);
}

export function completionStatus(finishReason: unknown, reachedCap: boolean): CompletionStatus {
  const status = STATUS_OF_REASON.get(finishReason) ?? "unverified";
  return status === "reported_complete" && reachedCap ? "unverified" : status;
}

export const forcesCall = ({ choice }: Selection): boolean => choice !== "auto" && choice !== "none";

function violation({ tools, choice, parallel }: Selection, call: Call, count: number): string | undefined {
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
  calls: readonly Call[],
): { contract: ChoiceReport["selection_contract"]; doubts: Doubt[][] } {
  const doubts = calls.map((call): Doubt[] => {
    const message = violation(selection, call, calls.length);
    return message === undefined ? [] : [{ code: "selection_violated", message }];
  });
  const violated = calls.length === 0 ? forcesCall(selection) : doubts.some((list) => list.length > 0);
  return { contract: { requested: selection.choice, status: violated ? "violated" : "satisfied" }, doubts };
}
