// Cuts a scripted completion into the chunks that OpenAI would stream for it.

import { listOf } from "../base/json/lenient.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";

const WORDS = /\s*\S+|\s+/gu;
const FRAGMENTS = /.{1,16}/gsu;

/** The function with empty arguments, then the arguments in pieces. */
function fragmentsOf(given: unknown): unknown[] {
  if (!isObject(given) || typeof given.arguments !== "string") return [given];
  const pieces = given.arguments.match(FRAGMENTS) ?? [];
  return [{ ...given, arguments: "" }, ...pieces.map((piece) => ({ arguments: piece }))];
}

function deltasOf({ content, tool_calls, function_call, ...rest }: JsonObject): JsonObject[] {
  const words = typeof content === "string" ? (content.match(WORDS) ?? []) : undefined;
  const calls = listOf(tool_calls)
    .filter(isObject)
    .flatMap((call, index) =>
      fragmentsOf(call.function).map((piece, at) => ({
        tool_calls: [{ ...(at === 0 && call), index, function: piece }],
      })),
    );
  return [
    { ...rest, content: words ? "" : content },
    ...(words ?? []).map((word) => ({ content: word })),
    ...calls,
    ...(function_call ? fragmentsOf(function_call).map((piece) => ({ function_call: piece })) : []),
  ];
}

export function chunksOf({ choices, usage, ...fields }: JsonObject, withUsage: boolean): JsonObject[] {
  const header = { ...fields, object: "chat.completion.chunk" };
  const chunks: JsonObject[] = listOf(choices)
    .filter(isObject)
    .flatMap(({ message, ...choice }, position) => {
      const index = choice.index ?? position;
      const deltas = deltasOf(isObject(message) ? message : {});
      return [...deltas.map((delta) => ({ index, delta, finish_reason: null })), { ...choice, index, delta: {} }];
    })
    .map((choice) => ({ ...header, choices: [choice] }));
  return withUsage ? [...chunks, { ...header, choices: [], usage }] : chunks;
}
