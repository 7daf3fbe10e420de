// Reads a gateway's answer as a client would, whole or streamed, in any protocol.

import { createParser } from "eventsource-parser";
import { isObject } from "../base/json/value.ts";
import type { Advice } from "../pipeline/advice.ts";
import type { Answered } from "./client.ts";

export interface Received {
  /** The reply or its events, less the fields that the gateway adds. */
  values: unknown[];
  advice: Advice | undefined;
}

const ADDED = ["tool_advice", "model_resolution", "memory_context", "grounding"];

export function received({ text, body }: Answered): Received {
  const texts = body === undefined ? [] : [text];
  if (body === undefined) createParser({ onEvent: ({ data }) => data === "[DONE]" || texts.push(data) }).feed(text);
  let advice: Advice | undefined;
  const takeAdvice = (key: string, value: unknown): unknown => {
    if (key === "tool_advice") advice = value as Advice;
    return ADDED.includes(key) ? undefined : value;
  };
  const values = texts.map((each) => JSON.parse(each, takeAdvice));
  return { values, advice };
}

/** Whether a client could find a call in it. A response's copy of the request's tools is none. */
export function hasCall(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(hasCall);
  if (!isObject(value)) return false;
  const { type, tool_calls, function_call, tools: _declared, ...others } = value;
  if (type === "function_call" || type === "custom_tool_call" || type === "tool_use") return true;
  if ((Array.isArray(tool_calls) && tool_calls.length > 0) || (isObject(function_call) && function_call.name))
    return true;
  return Object.values(others).some(hasCall);
}
