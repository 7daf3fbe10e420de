// What one chunk of a stream carries, and how it is written.

import { isEmpty, isText, listOf } from "../../../base/json/lenient.ts";
import { extend, isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";

export const DONE = "data: [DONE]\n\n";

export interface Chunk {
  value: JsonObject;
  /** On one line. */
  text: string;
  choices: JsonObject[];
  finishes: boolean;
  /** Whether a delta has anything but its role. */
  speaks: boolean;
}

export function event(text: string): string {
  return `data: ${text}\n\n`;
}

export function chunkEvent(header: JsonObject, choices: JsonObject[], fields?: JsonObject): string {
  return event(writeJson(extend(header, { choices, ...fields })));
}

export function deltaOf(choice: JsonObject): JsonObject {
  return isObject(choice.delta) ? choice.delta : {};
}

export function carriesCall(choice: JsonObject): boolean {
  const { tool_calls, function_call } = deltaOf(choice);
  return !isEmpty(tool_calls) || function_call != null;
}

function speaks(choice: JsonObject): boolean {
  const delta = deltaOf(choice);
  for (const key in delta) if (key !== "role" && !isEmpty(delta[key])) return true;
  return false;
}

export function chunkOf(value: JsonObject, text: string): Chunk {
  const choices = listOf(value.choices).filter(isObject);
  const finishes = choices.some((choice) => isText(choice.finish_reason));
  return { value, text, choices, finishes, speaks: choices.some(speaks) };
}

/** Words for the reader: not reasoning, and not the blank lines that some models put before a call. */
export function hasText({ choices }: Chunk): boolean {
  return choices.map(deltaOf).some(({ content, refusal }) => {
    return isText(content) || isText(refusal) || listOf(content).some((part) => isObject(part) && isText(part.text));
  });
}

/** A message's calls as a delta. Clients place streamed calls by `index`. */
export function callDelta({ tool_calls, function_call }: JsonObject): JsonObject {
  const calls = listOf(tool_calls).map((call, index) => (isObject(call) ? { ...call, index } : call));
  return { ...(calls.length > 0 && { tool_calls: calls }), ...(function_call != null && { function_call }) };
}
