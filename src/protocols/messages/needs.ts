// What a request needs beyond a plain exchange of text, in the words that a fallback's `supports` uses.

import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { fieldNeeds } from "../request.ts";

const PLAIN = new Set([
  ...["model", "system", "messages", "stream", "max_tokens", "temperature", "top_p", "stop_sequences", "metadata"],
  "cache_control",
]);

/** Values that ask for nothing. */
const DEFAULTS = new Map<string, unknown>([
  ["tools", []],
  ["tool_choice", { type: "auto" }],
  ["thinking", { type: "disabled" }],
]);

const NEED_OF_BLOCK = new Map([
  ["tool_use", "tools"],
  ["tool_result", "tools"],
  ["redacted_thinking", "thinking"],
]);

export function needsOf(body: JsonObject): Set<string> {
  const needs = fieldNeeds(body, PLAIN, DEFAULTS);
  for (const { type, strict } of listOf(body.tools).filter(isObject)) {
    if (strict === true) needs.add("strict_tools");
    if (typeof type === "string" && type !== "custom") needs.add(type);
  }
  const read = (blocks: unknown): void => {
    for (const { type, content } of listOf(blocks).filter(isObject)) {
      if (typeof type === "string" && type !== "text") needs.add(NEED_OF_BLOCK.get(type) ?? type);
      if (type === "tool_result") read(content);
    }
  };
  for (const { content } of listOf(body.messages).filter(isObject)) read(content);
  return needs;
}
