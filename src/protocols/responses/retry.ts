// Asks again after a refusal, and makes one response of the attempts. It has the id of the last, since that is the one
// from which the provider can go on. A stream keeps the id that it opened with, since `openai` throws if that changes.

import { isText, listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { RetryAdapter } from "../../base/protocol.ts";
import { sumUsage } from "../usage.ts";
import { itemsOf } from "./calls.ts";
import { inputOf, isReasoning } from "./items.ts";
import { refusalOutput } from "./outputs.ts";
import { textOf, writeReply } from "./reply.ts";
import { isTerminal } from "./stream/events.ts";

/** Reasoning that the provider neither stored nor sent whole cannot go back to it, nor can the ids that depend on it. */
function replayable(items: JsonObject[], { store }: JsonObject): JsonObject[] {
  const isLost = (item: JsonObject): boolean => store === false && isReasoning(item) && !isText(item.encrypted_content);
  if (!items.some(isLost)) return items;
  const kept = items.filter((item) => !isReasoning(item));
  return kept.map((item) => (item.call_id || item.type === "message" ? { ...item, id: undefined } : item));
}

function join(earlier: JsonObject, later: JsonObject): JsonObject {
  const output = [...itemsOf(earlier), ...itemsOf(later)];
  const text = typeof later.output_text === "string" && { output_text: textOf(output) };
  return { ...later, output, ...text, usage: sumUsage(earlier.usage, later.usage) };
}

export const responsesRetry: RetryAdapter = {
  askAgain(request, { reply, reasoning, refused }) {
    const calls = refused.map(({ call }) => call);
    // A program that the provider runs is waiting for this call, and the client could not carry it on.
    if (calls.some(({ native: { caller } }) => isObject(caller) && caller.type !== "direct")) return undefined;
    const outputs = refused.map(({ call, error }) => refusalOutput(call.native.type, call.id, error));
    if (outputs.includes(undefined)) return undefined;
    const items = itemsOf(writeReply(reply, [{ calls, reasoning, withholds: false, notice: undefined }]));
    return { input: [...inputOf(request), ...replayable(items, request), ...outputs] };
  },

  join,

  endsStream: ({ type }) => isTerminal(type),

  continueStream(earlier, tail) {
    const [ending = {}, last = {}] = tail.toReversed();
    const first = typeof last.output_index === "number" ? last.output_index + 1 : listOf(earlier.output).length;
    const { id } = isObject(ending.response) ? ending.response : earlier;
    let shift = Number(ending.sequence_number);
    return (event) => {
      const { type, response, output_index, sequence_number } = event;
      // A second opening would replace all that the client has.
      if (isObject(response) && !isTerminal(type)) {
        shift = Number(ending.sequence_number) - Number(sequence_number) - 1;
        return undefined;
      }
      return {
        ...event,
        sequence_number: Number(sequence_number) + shift,
        ...(typeof output_index === "number" && { output_index: first + output_index }),
        ...(isObject(response) && { response: { ...join(earlier, response), id } }),
      };
    };
  },
};
