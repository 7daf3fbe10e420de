// Streams of the Responses API, from well-behaved ones to those that drop, repeat, misplace and reorder their events.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";
import { type ResponseEvent, responseEvents } from "../../protocols/responses/stream/events.ts";

export interface ResponseStreamSample {
  /** The request's `tools`. They declare every call but those of unknown types. */
  tools: JsonObject[];
  output: JsonObject[];
  events: ResponseEvent[];
  /** Whether the events are exactly those that OpenAI would send for the output. */
  orderly: boolean;
}

/** Every piece of every call's arguments has this character, and nothing else has. */
export const CALL_MARK = "§";

const MARKED = CALL_MARK.repeat(9);
const ARGUMENTS = JSON.stringify({ note: MARKED });
const TOOLS = [
  { type: "function", name: "read" },
  { type: "custom", name: "script" },
  { type: "namespace", name: "files", tools: [{ type: "function", name: "remove" }] },
  { type: "shell" },
  { type: "apply_patch" },
  { type: "computer" },
  { type: "tool_search", execution: "client" },
  { type: "mcp", server_label: "wiki" },
  { type: "web_search" },
];
const CALLS: JsonObject[] = [
  { type: "function_call", name: "read", arguments: ARGUMENTS },
  { type: "function_call", namespace: "files", name: "remove", arguments: ARGUMENTS },
  { type: "custom_tool_call", name: "script", input: MARKED },
  { type: "shell_call", action: { commands: [MARKED] } },
  { type: "shell_call", action: { commands: [MARKED] }, environment: { type: "container_reference" } },
  { type: "apply_patch_call", operation: { type: "delete_file", path: MARKED } },
  { type: "computer_call", action: { type: "type", text: MARKED } },
  { type: "tool_search_call", execution: "client", arguments: { query: MARKED } },
  { type: "mcp_approval_request", server_label: "wiki", name: "edit", arguments: ARGUMENTS },
  { type: "teleport_call", destination: MARKED },
];
const OTHERS: JsonObject[] = [
  { type: "message", role: "assistant", content: [{ type: "output_text", text: "On it, é😀.", annotations: [] }] },
  { type: "reasoning", summary: [], encrypted_content: "sealed" },
  { type: "web_search_call", action: { type: "search", query: "news" } },
];

const outputs = fc
  .array(fc.oneof(fc.constantFrom(...CALLS), fc.constantFrom(...OTHERS)), { minLength: 1, maxLength: 6 })
  .map((items) =>
    items.map((item, at) => ({
      id: `item_${at}`,
      status: "completed",
      ...(CALLS.includes(item) && { call_id: `call_${at}` }),
      ...item,
    })),
  );

type Mishap = (events: ResponseEvent[], at: number, other: number, response: JsonObject) => ResponseEvent[];

const changed =
  (fields: (event: ResponseEvent, other: ResponseEvent, response: JsonObject) => JsonObject): Mishap =>
  (events, at, other, response) => {
    const event = events[at] as ResponseEvent;
    return events.with(at, { ...event, ...fields(event, events[other] as ResponseEvent, response) });
  };

const MISHAPS: Mishap[] = [
  (events, at) => events.toSpliced(at, 1),
  (events, at, other) => events.toSpliced(other, 0, events[at] as ResponseEvent),
  (events, at, other) => events.toSpliced(at, 1).toSpliced(other, 0, events[at] as ResponseEvent),
  (events, at, _other, response) => events.toSpliced(at, 0, { type: "response.in_progress", response }),
  (events, at, _other, response) => events.toSpliced(at, 0, { type: "response.created", response }),
  (events, at, _other, response) => events.toSpliced(at, 0, { type: "response.progress", ...response }),
  (events, at) => events.filter(({ type }) => type !== events[at]?.type),
  (events) => events.map((event) => ({ ...event, output_index: 0 })),
  (events) => events.map(({ output_index, item_id, ...event }) => event),
  (events) => events.map((event) => ({ ...event, ...(event.item ? { item: { ...event.item, id: "same" } } : {}) })),
  (events) =>
    events.map((event) => (event.response ? { ...event, response: { status: "completed", output: [] } } : event)),
  changed((_event, { output_index, item_id }) => ({ output_index, item_id })),
  changed((_event, { item }) => ({ item })),
  changed((_event, { item }) => ({ Item: item })),
  changed((_event, { item }) => ({ part: item })),
  changed((_event, _other, response) => ({ response })),
];

export function responseStreams(): Arbitrary<ResponseStreamSample> {
  const mishaps = fc.array(fc.tuple(fc.constantFrom(...MISHAPS), fc.noBias(fc.nat(999)), fc.noBias(fc.nat(999))), {
    maxLength: 3,
  });
  return fc.tuple(outputs, mishaps).map(([output, chosen]) => {
    const response = { id: "resp_scripted", object: "response", status: "completed", output };
    let events = responseEvents(response, (text) => text.match(/.{1,5}/gsu) ?? []);
    for (const [mishap, at, other] of chosen) {
      if (events.length > 0) events = mishap(events, at % events.length, other % events.length, response);
    }
    return { tools: TOOLS, output, events, orderly: chosen.length === 0 };
  });
}
