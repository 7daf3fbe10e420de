// Doubts that come from a call's group: whether it is a call that the request asked for, and whether the model finished.

import { type Static, Type } from "@sinclair/typebox";
import { COMPLETION_STATUSES, type CompletionStatus, type ToolCall, type ToolSelection } from "../base/calls.ts";
import { Closed, OneOf } from "../base/json/shape.ts";
import type { Doubt } from "./doubts.ts";

export const ChoiceReport = Closed({
  index: Type.Integer(),
  provider_finish_reason: Type.Unknown({ description: "As sent, or null." }),
  selection_contract: Closed({
    requested: Type.Unknown({ description: "The request's `tool_choice`." }),
    status: OneOf(["satisfied", "violated"]),
  }),
  completion_contract: Closed({
    status: OneOf(COMPLETION_STATUSES, {
      description: "`reported_complete` repeats what the provider said, and proves nothing about the arguments.",
    }),
  }),
});
export type ChoiceReport = Static<typeof ChoiceReport>;

export const COMPLETION_DOUBTS: Record<CompletionStatus, Doubt[]> = {
  reported_complete: [],
  incomplete: [{ code: "completion_incomplete", message: "the model was cut off" }],
  filtered: [{ code: "completion_filtered", message: "the provider filtered the reply" }],
  unverified: [{ code: "completion_unverified", message: "no known finish reason, or the token cap was reached" }],
};

function violation({ tools, mode, only, parallel }: ToolSelection, call: ToolCall, count: number): string | undefined {
  if (call.kind === "unknown") return "it is of no known type of call";
  const tool = tools.get(call.tool ?? call.name);
  if (!tool) return "no such tool was offered";
  const [kind, declared] = [call.kind === "legacy" ? "function" : call.kind, tool.kind ?? "function"];
  if (kind !== declared) return `it is a ${kind} call to a ${declared} tool`;
  if (mode === "none") return 'tool_choice is "none"';
  if (only && !only.has(call.tool ?? call.name)) return "tool_choice names another tool";
  if (!parallel && count > 1) return "parallel_tool_calls is false and the model made several calls";
  return undefined;
}

/** `doubts` has one list for each call. */
export function checkSelection(
  selection: ToolSelection,
  calls: readonly ToolCall[],
): { contract: ChoiceReport["selection_contract"]; doubts: Doubt[][] } {
  const doubts = calls.map((call): Doubt[] => {
    const message = violation(selection, call, calls.length);
    return message === undefined ? [] : [{ code: "selection_violated", message }];
  });
  const violated = calls.length === 0 ? selection.mode === "required" : doubts.some((list) => list.length > 0);
  return { contract: { requested: selection.requested, status: violated ? "violated" : "satisfied" }, doubts };
}
