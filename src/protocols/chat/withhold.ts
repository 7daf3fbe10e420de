// Rewrites a completion so that it holds only the calls that leave, in the exact text that was judged.

import type { ToolCall } from "../../base/calls.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { GroupOutcome } from "../../base/protocol.ts";
import { withParagraph } from "./content.ts";
import { completionStatus } from "./finish.ts";
import { withoutCalls } from "./reply.ts";
import { withoutTokens } from "./tokens.ts";

const CALL_REASONS: unknown[] = ["tool_calls", "function_call", "tool_use", "tool_call", "TOOL_CALL"];
const FAILED = /error|abort/i;

/** A message with no calls does not finish with one. A held reply is no error, and ends in words that clients know. */
function finishOf(given: unknown, held: boolean): unknown {
  if (!held) return CALL_REASONS.includes(given) ? "stop" : given;
  const status = completionStatus(given, false);
  if (status === "filtered") return "content_filter";
  return status === "incomplete" && !FAILED.test(String(given)) ? "length" : "stop";
}

function writeChoice(choice: JsonObject, { calls, withholds, notice }: GroupOutcome): JsonObject {
  const given = isObject(choice.message) ? choice.message : {};
  const message = withoutCalls(withholds ? withoutTokens(given) : given);
  for (const { kind, native } of calls) {
    if (kind === "legacy") message.function_call = native.function;
    else message.tool_calls = [...((message.tool_calls as unknown[] | undefined) ?? []), native];
  }
  if (notice !== undefined) message.content = withParagraph(message.content, notice);
  const finish_reason = calls.length > 0 ? choice.finish_reason : finishOf(choice.finish_reason, withholds);
  return { ...(withholds ? withoutTokens(choice) : choice), message, finish_reason };
}

export function writeReply(completion: JsonObject, outcomes: GroupOutcome[]): JsonObject {
  const given = completion.choices as JsonObject[];
  return {
    ...(outcomes.some(({ withholds }) => withholds) ? withoutTokens(completion) : completion),
    choices: outcomes.map((outcome, at) => writeChoice(given[at] as JsonObject, outcome)),
  };
}

export function withArguments({ kind, native }: ToolCall, text: string, { input }: JsonObject): JsonObject {
  if (kind === "custom") return { ...native, custom: { ...(native.custom as JsonObject), input } };
  return { ...native, function: { ...(native.function as JsonObject), arguments: text } };
}
