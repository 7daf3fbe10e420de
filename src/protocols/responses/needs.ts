// What a Responses request needs of a fallback, in the words of the setting `supports`.

import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { fieldNeeds } from "../request.ts";
import { CALL_TYPES, inputOf, isOutput } from "./items.ts";
import { declarationsOf } from "./tools.ts";

const PLAIN = new Set([
  ...["model", "input", "instructions", "stream", "stream_options", "temperature", "top_p", "max_output_tokens"],
  ...["user", "metadata"],
]);

const DEFAULTS = new Map<string, unknown>([
  ["tools", []],
  ["include", []],
  ["tool_choice", "auto"],
  ["parallel_tool_calls", true],
  ["text", { format: { type: "text" } }],
  ["store", false],
  ["background", false],
  ["truncation", "disabled"],
]);

const PLAIN_TYPES: ReadonlySet<unknown> = new Set([undefined, "message", "input_text", "output_text", "function"]);

export function needsOf(body: JsonObject): Set<string> {
  const needs = fieldNeeds(body, PLAIN, DEFAULTS);
  const add = (type: unknown): unknown => PLAIN_TYPES.has(type) || needs.add(String(type));
  const { client, hosted } = declarationsOf(body);
  for (const { type } of hosted) add(type);
  for (const { definition, namespace } of client) {
    add(definition.type);
    if (namespace) add("namespace");
    if (definition.strict === true) add("strict_tools");
  }
  for (const item of inputOf(body).filter(isObject)) {
    add(CALL_TYPES.has(item.type) || isOutput(item) ? "tools" : item.type);
    for (const { type } of listOf(item.content).filter(isObject)) add(type);
  }
  return needs;
}
