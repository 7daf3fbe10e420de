// A scripted completion as the Messages API would give it.

import { newId } from "../base/ids.ts";
import { isText, listOf } from "../base/json/lenient.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import { inputOf } from "../protocols/messages/blocks.ts";
import { eventsOf } from "../protocols/messages/stream/events.ts";

const STOP_REASONS = new Map<unknown, string>([
  ["stop", "end_turn"],
  ["tool_calls", "tool_use"],
  ["function_call", "tool_use"],
  ["length", "max_tokens"],
  ["content_filter", "refusal"],
]);

/** The block of a call that `toolCall` made. Its other fields, such as `toolset_name`, are kept. */
function callBlock({ type, function: given, custom, ...fields }: JsonObject): JsonObject {
  const { name, arguments: input = {} } = isObject(given) ? given : {};
  const own = isObject(custom) ? { name: custom.name, input: { input: custom.input } } : { name, input };
  return { type: "tool_use", ...own, ...(typeof own.input === "string" && { input: inputOf(own.input) }), ...fields };
}

function blocksOf({
  content,
  reasoning,
  reasoning_content: thinking = reasoning,
  tool_calls,
}: JsonObject): JsonObject[] {
  return [
    ...(isText(thinking) ? [{ type: "thinking", thinking, signature: newId("signature") }] : []),
    ...(typeof content === "string" && content !== "" ? [{ type: "text", text: content }] : []),
    ...listOf(tool_calls).filter(isObject).map(callBlock),
  ];
}

/** From the first choice. A completion that has a `content` in the place of choices keeps it. */
export function messageOf({ choices, usage, ...fields }: JsonObject, request: JsonObject): JsonObject {
  const [{ message, finish_reason = choices ? null : "stop" } = {} as JsonObject] = listOf(choices).filter(isObject);
  const { prompt_tokens = 1, completion_tokens = 1 } = isObject(usage) ? usage : {};
  return {
    id: newId("msg"),
    type: "message",
    role: "assistant",
    model: request.model,
    content: blocksOf(isObject(message) ? message : {}),
    stop_reason: STOP_REASONS.get(finish_reason) ?? finish_reason,
    stop_sequence: null,
    usage: { input_tokens: prompt_tokens, output_tokens: completion_tokens },
    ...fields,
  };
}

/** `cut` gives the pieces in which a text is streamed. */
export function messageEvents(message: JsonObject, cut: (text: string) => string[]): JsonObject[] {
  return eventsOf(message).flatMap((event) => {
    const delta = isObject(event.delta) ? event.delta : {};
    const field = ["text", "thinking", "partial_json"].find((key) => isText(delta[key]));
    if (!field) return [event];
    return cut(delta[field] as string).map((piece) => ({ ...event, delta: { ...delta, [field]: piece } }));
  });
}
