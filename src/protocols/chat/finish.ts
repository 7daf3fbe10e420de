// Whether the model finished a choice: by its finish reason, and by the token cap, since some providers label a choice
// that the cap cut short as finished.

import type { CompletionStatus } from "../../base/calls.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";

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

/** Whether the provider says that it stopped the model. */
export const isCutShort = (finishReason: unknown): boolean =>
  ["incomplete", "filtered"].includes(completionStatus(finishReason, false));

export function completionStatus(finishReason: unknown, reachedCap: boolean): CompletionStatus {
  const status = STATUS_OF_REASON.get(finishReason) ?? "unverified";
  return status === "reported_complete" && reachedCap ? "unverified" : status;
}

/** What the model wrote in one choice. */
export interface Written {
  /** No token is shorter than a byte, so this is also the most tokens that it can have taken. */
  bytes: number;
  /** Whether its last call came with no arguments, as one does that is cut off after its name. */
  endsBlank: boolean;
}

/** Texts of one length differ in their tokens, so an estimate counts from this share of the cap. */
const NEAR = 0.75;

/** `Number` throws on an object whose `toString` is data. */
const numberOf = (value: unknown): number => (isObject(value) || Array.isArray(value) ? Number.NaN : Number(value));

const countIn = (counts: unknown, key: string): number => (isObject(counts) && numberOf(counts[key])) || 0;

/** One answer for each choice. The cap is on each, but `usage` is their sum, so it is shared out by their lengths. */
export function reachedTokenCap<T>(
  body: JsonObject,
  usage: unknown,
  choices: readonly T[],
  measure: (choice: T) => Written,
): boolean[] {
  const cap = Math.min(...[body.max_tokens, body.max_completion_tokens].map(numberOf).filter((each) => each > 0));
  const used = countIn(usage, "completion_tokens");
  if (used < cap || used >= cap * choices.length) return choices.map(() => used >= cap);

  const written = choices.map(measure);
  const total = written.reduce((sum, { bytes }) => sum + bytes, 0);
  // Tokens that no text shows may all be one choice's.
  const unseen = Math.max(countIn((usage as JsonObject).completion_tokens_details, "reasoning_tokens"), used - total);
  return written.map(({ bytes, endsBlank }) => {
    if (endsBlank) return true;
    if (unseen + bytes < cap) return false;
    // A sum that is exactly the cap may be the count of one choice alone.
    return used === cap || unseen + ((used - unseen) * bytes) / total >= NEAR * cap;
  });
}
