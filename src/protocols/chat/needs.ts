// What a request needs beyond plain chat, in the words that a fallback's `supports` uses.

import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { fieldNeeds } from "../request.ts";

const PLAIN = new Set([
  "model",
  "messages",
  "stream",
  "stream_options",
  "temperature",
  "top_p",
  "frequency_penalty",
  "presence_penalty",
  "max_tokens",
  "max_completion_tokens",
  "stop",
  "user",
  "metadata",
]);

/** Values that ask for nothing. */
const DEFAULTS = new Map<string, unknown>([
  ["tools", []],
  ["tool_choice", "auto"],
  ["parallel_tool_calls", true],
  ["response_format", { type: "text" }],
  ["n", 1],
  ["logprobs", false],
  ["store", false],
]);

export function needsOf(body: JsonObject): Set<string> {
  const needs = fieldNeeds(body, PLAIN, DEFAULTS);
  for (const tool of listOf(body.tools).filter(isObject)) {
    if (isObject(tool.function) && tool.function.strict === true) needs.add("strict_tools");
    if (typeof tool.type === "string" && tool.type !== "function") needs.add(tool.type);
  }
  for (const message of listOf(body.messages).filter(isObject)) {
    if (message.role === "tool") needs.add("tools");
    for (const { type } of listOf(message.content).filter(isObject)) {
      if (typeof type === "string" && type !== "text") needs.add(type);
    }
  }
  return needs;
}
