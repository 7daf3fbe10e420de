// The events of a stream: how one is written, and which of them a whole block or message amounts to.

import { isText, listOf } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, objectAt, RawJson, writeJson } from "../../../base/json/value.ts";
import type { Payload } from "../../../base/protocol.ts";
import { eventText } from "../../../base/sse.ts";

export const PING = 'event: ping\ndata: {"type":"ping"}\n\n';

/** Each under the name of its type, since clients skip an event that has none. */
export const written = (events: JsonObject[]): string =>
  events.map((event) => eventText(String(event.type), writeJson(event))).join("");

/** An event's data as it may be sent on: on one line, and the same in every parser. */
export const dataOf = ({ value, verbatim }: Payload, text: string): string =>
  verbatim && !text.includes("\n") ? text : writeJson(value);

/** Whether an event brings words for the reader. */
export function hasText({ delta, content_block }: JsonObject): boolean {
  const part = delta ?? content_block;
  return isObject(part) && isText(part.text);
}

/** A block as it starts, and the deltas that fill it. Some clients read nothing but the deltas. */
function takeApart(block: JsonObject): [start: JsonObject, deltas: JsonObject[]] {
  const { type, text, citations, thinking, signature, input } = block;
  if (type === "text") {
    const cited = listOf(citations).map((citation) => ({ type: "citations_delta", citation }));
    return [
      { ...block, text: "", ...(cited.length > 0 && { citations: [] }) },
      [...cited, { type: "text_delta", text }],
    ];
  }
  if (type === "thinking") {
    const signed = signature == null ? [] : [{ type: "signature_delta", signature }];
    return [{ ...block, thinking: "", signature: "" }, [{ type: "thinking_delta", thinking }, ...signed]];
  }
  if (input === undefined) return [block, []];
  const partial_json = typeof input === "string" ? input : input instanceof RawJson ? input.text : writeJson(input);
  return [{ ...block, input: {} }, [{ type: "input_json_delta", partial_json }]];
}

export function eventsOfBlock(block: JsonObject, index: number): JsonObject[] {
  const [content_block, deltas] = takeApart(block);
  return [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

/** The event that opens a message, with none of its blocks and nothing of how it ends. */
export function startOf({ incomplete_content, stop_details, tool_advice, ...message }: JsonObject): JsonObject {
  const blank = {
    ...(incomplete_content !== undefined && { incomplete_content: [] }),
    ...(stop_details !== undefined && { stop_details: null }),
  };
  return {
    type: "message_start",
    message: { ...message, ...blank, content: [], stop_reason: null, stop_sequence: null },
  };
}

/** The event that says how a message ended. `given` is the provider's own, if it sent one. */
export function finishOf(message: JsonObject, given: JsonObject = {}): JsonObject {
  const { stop_reason = null, stop_sequence = null, stop_details, container, usage } = message;
  const delta: JsonObject = { ...objectAt(given.delta), stop_reason, stop_sequence, stop_details, container };
  // The provider's own list may have a call that the model did not finish.
  if (delta.incomplete_content != null) delta.incomplete_content = message.incomplete_content;
  return {
    type: "message_delta",
    ...given,
    delta,
    usage: given.usage ?? usage ?? { output_tokens: 0 },
  };
}

export function eventsOf(message: JsonObject): JsonObject[] {
  const blocks = listOf(message.content).filter(isObject);
  return [startOf(message), ...blocks.flatMap(eventsOfBlock), finishOf(message), { type: "message_stop" }];
}
