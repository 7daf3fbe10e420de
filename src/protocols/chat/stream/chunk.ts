// What one chunk of a stream carries, and how it is written.

import { indexOr, isEmpty, isText, listOf } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import { jsonEvent } from "../../../base/sse.ts";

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

export function chunkEvent(header: JsonObject, choices: JsonObject[], fields?: JsonObject): string {
  return jsonEvent({ ...header, choices, ...fields });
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

/** A whole completion as a stream of one chunk. It renumbers choices that share an index, which a client would join. */
export function replayAsStream(completion: JsonObject): string {
  const given = completion.choices as JsonObject[];
  if (new Set(given.map(({ index }, position) => indexOr(index, position))).size < given.length) {
    for (const [position, choice] of given.entries()) choice.index = position;
  }
  const choices = given.map(({ message, ...choice }) => ({
    ...choice,
    delta: isObject(message) ? { ...message, ...callDelta(message) } : {},
  }));
  return jsonEvent({ ...completion, object: "chat.completion.chunk", choices }) + DONE;
}

/** Decides which chunks go out now, and which wait for the stream's end. Its members are as in `StreamGate`. */
export interface ChunkFilter {
  readonly owes: boolean;
  pass(chunk: Chunk): string;
  flush(): string;
  /** The rest, up to `[DONE]`. `extras` ride on the finish chunk. */
  tail(extras: JsonObject, completion?: JsonObject): string;
}
