// How the scripted model words one scripted completion in each protocol.

import { newId } from "../base/ids.ts";
import { isObject, type JsonObject, writeJson } from "../base/json/value.ts";
import { sseEvent } from "../base/sse.ts";
import { responseEvents } from "../protocols/responses/stream/events.ts";
import { chunksOf } from "./chunks.ts";
import { messageEvents, messageOf } from "./messages.ts";
import { responseOf } from "./responses.ts";

export interface ModelDialect {
  /** The whole reply. `completion` is in the form of chat completions. */
  whole(completion: JsonObject, request: JsonObject): JsonObject;
  /** The data of the events that stream a whole reply. */
  events(whole: JsonObject, request: JsonObject): (JsonObject | string)[];
  /** The text of one event. */
  write(data: JsonObject | string): string;
}

const piecesOf = (text: string): string[] => text.match(/\s*\S{1,16}|\s+/gu) ?? [];

const unnamed: ModelDialect["write"] = (data) => sseEvent(typeof data === "string" ? data : writeJson(data));
const namedByType: ModelDialect["write"] = (data) =>
  isObject(data) && typeof data.type === "string" ? `event: ${data.type}\n${unnamed(data)}` : unnamed(data);

export const CHAT_DIALECT: ModelDialect = {
  whole: (completion, { model }) => ({
    id: newId("chatcmpl"),
    object: "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model,
    usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 },
    ...completion,
  }),
  events: (whole, { stream_options: options }) => [
    ...chunksOf(whole, isObject(options) && options.include_usage === true),
    "[DONE]",
  ],
  write: unnamed,
};

/** By path. */
export const DIALECTS: ReadonlyMap<unknown, ModelDialect> = new Map([
  ["/v1/chat/completions", CHAT_DIALECT],
  [
    "/v1/responses",
    {
      whole: responseOf,
      events: (whole) => responseEvents(whole, piecesOf),
      write: namedByType,
    },
  ],
  ["/v1/messages", { whole: messageOf, events: (whole) => messageEvents(whole, piecesOf), write: namedByType }],
]);
