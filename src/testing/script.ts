// The replies that a scripted model can give, and short ways to write them.

import { newId } from "../base/ids.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";

/** When and how a reply's bytes are sent. */
export interface Delivery {
  status?: number;
  headers?: Record<string, string>;
  /** Before the headers. */
  delayMs?: number;
  /** Cuts the body into writes of this many bytes. */
  splitBytes?: number;
  /** Between writes. */
  gapMs?: number;
  /** `hang` leaves the reply open and `reset` drops the connection. With no body, no header is sent either. */
  end?: "hang" | "reset";
}

export interface ScriptedReply extends Delivery {
  /** Sent in the request's protocol, as events if it streams. Missing `id`, `model` and the like are filled in. */
  completion?: JsonObject;
  /** Sent as an event stream, each as the data of one event. Nothing is added, not even `[DONE]`. */
  events?: (JsonObject | string)[];
  /** Sent as it is; an object as JSON. Pieces from an iterable are written as they come. */
  body?: string | Uint8Array | JsonObject | Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;
}

/** A function call. Arguments given as a string are sent as they are. `fields` add to the call or replace its `id`. */
export function toolCall(name: string, args: JsonObject | string = {}, fields: JsonObject = {}): JsonObject {
  const text = typeof args === "string" ? args : writeJson(args);
  return { id: newId("call"), type: "function", function: { name, arguments: text }, ...fields };
}

/** A completion of one choice. `choice` adds to it, or replaces its `finish_reason`. */
export function messageReply(message: JsonObject, choice: JsonObject = {}): ScriptedReply {
  const finish_reason = message.tool_calls ? "tool_calls" : message.function_call ? "function_call" : "stop";
  const whole = { role: "assistant", content: null, ...message };
  return { completion: { choices: [{ index: 0, message: whole, finish_reason, ...choice }] } };
}

export function textReply(content: string): ScriptedReply {
  return messageReply({ content });
}

export function callsReply(...calls: JsonObject[]): ScriptedReply {
  return messageReply({ tool_calls: calls });
}

export function callReply(name: string, args: JsonObject | string = {}): ScriptedReply {
  return callsReply(toolCall(name, args));
}

export function errorReply(status: number, message: string, headers: Record<string, string> = {}): ScriptedReply {
  return { status, headers, body: { error: { message, type: "scripted_error", param: null, code: null } } };
}

/** One chunk of one choice, for `events`. */
export function deltaChunk(delta: JsonObject, finish_reason: unknown = null, index = 0): JsonObject {
  const header = { id: "chatcmpl-scripted", object: "chat.completion.chunk", created: 1, model: "scripted" };
  return { ...header, choices: [{ index, delta, finish_reason }] };
}
