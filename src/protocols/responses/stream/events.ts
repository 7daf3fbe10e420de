// The events of a Responses stream: how they are written, and which of them make up an item or a whole response.

import { listOf } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import { eventText } from "../../../base/sse.ts";

export type ResponseEvent = JsonObject & { type: string };

/** Cuts a text into the pieces of its deltas. */
export type Split = (text: string) => string[];

const whole: Split = (text) => (text === "" ? [] : [text]);

/** The calls whose arguments are streamed as text: the stem of their events, and the field. */
export const STREAMED_ARGUMENTS: ReadonlyMap<unknown, [stem: string, field: string]> = new Map([
  ["function_call", ["response.function_call_arguments", "arguments"]],
  ["custom_tool_call", ["response.custom_tool_call_input", "input"]],
]);

export const isTerminal = (type: unknown): boolean =>
  type === "response.completed" || type === "response.incomplete" || type === "response.done";

export const writeEvent = (event: ResponseEvent): string => eventText(event.type, writeJson(event));

function partEvents(part: JsonObject, place: JsonObject, split: Split): ResponseEvent[] {
  const field = part.type === "refusal" ? "refusal" : "text";
  const text = part[field];
  const streams = typeof text === "string" && (part.type === "output_text" || part.type === "refusal");
  const stem = `response.${part.type}`;
  const logprobs = field === "text" && { logprobs: [] };
  return [
    { type: "response.content_part.added", ...place, part: streams ? { ...part, [field]: "" } : part },
    ...(streams ? split(text).map((delta) => ({ type: `${stem}.delta`, ...place, delta, ...logprobs })) : []),
    ...(streams ? [{ type: `${stem}.done`, ...place, [field]: text, ...logprobs }] : []),
    { type: "response.content_part.done", ...place, part },
  ];
}

/** The item as it is when it is added, and the events that fill it. */
function growthOf(item: JsonObject, place: JsonObject, split: Split): [JsonObject, ResponseEvent[]] {
  if (item.type === "message") {
    const parts = listOf(item.content).filter(isObject);
    const events = parts.flatMap((part, content_index) => partEvents(part, { ...place, content_index }, split));
    return [{ ...item, status: "in_progress", content: [] }, events];
  }
  const [stem, field = ""] = STREAMED_ARGUMENTS.get(item.type) ?? [];
  const text = item[field];
  if (!stem || typeof text !== "string") return [item, []];
  const deltas = split(text).map((delta) => ({ type: `${stem}.delta`, ...place, delta }));
  return [
    { ...item, status: "in_progress", [field]: "" },
    [...deltas, { type: `${stem}.done`, ...place, [field]: text }],
  ];
}

export function itemEvents(item: JsonObject, output_index: number, split = whole): ResponseEvent[] {
  const [added, events] = growthOf(item, { item_id: item.id, output_index }, split);
  return [
    { type: "response.output_item.added", output_index, item: added },
    ...events,
    { type: "response.output_item.done", output_index, item },
  ];
}

export function openingEvent(response: JsonObject): ResponseEvent {
  return { type: "response.created", response: { ...response, status: "in_progress", output: [] } };
}

export function responseEvents(response: JsonObject, split = whole): ResponseEvent[] {
  const items = listOf(response.output).filter(isObject);
  return [
    openingEvent(response),
    ...items.flatMap((item, index) => itemEvents(item, index, split)),
    { type: response.status === "incomplete" ? "response.incomplete" : "response.completed", response },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}
