// A scripted completion as the Responses API would give it.

import { newId } from "../base/ids.ts";
import { isText, listOf } from "../base/json/lenient.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import type { ScriptedReply } from "./script.ts";

const CUT_SHORT = new Map<unknown, string>([
  ["length", "max_output_tokens"],
  ["content_filter", "content_filter"],
]);

export function reasoningItem(summary = "Thinking."): JsonObject {
  const id = newId("rs");
  return {
    id,
    type: "reasoning",
    summary: [{ type: "summary_text", text: summary }],
    encrypted_content: `sealed ${id}`,
  };
}

export function messageItem(text: string): JsonObject {
  const content = [{ type: "output_text", text, annotations: [], logprobs: [] }];
  return { id: newId("msg"), type: "message", status: "completed", role: "assistant", content };
}

/** The item of a call that `toolCall` made. Its other fields, such as `namespace`, are kept. */
export function callItem({ id: call_id, type, function: given, custom, ...fields }: JsonObject): JsonObject {
  const own = isObject(custom)
    ? { id: newId("ctc"), type: "custom_tool_call", ...custom }
    : { id: newId("fc"), type: "function_call", ...(given as JsonObject) };
  return { ...own, call_id, status: "completed", ...fields };
}

/** For the Responses API alone: a response of exactly these items. */
export const outputReply = (...output: JsonObject[]): ScriptedReply => ({ completion: { output } });

function outputOf({ content, reasoning, reasoning_content = reasoning, tool_calls }: JsonObject): JsonObject[] {
  return [
    ...(isText(reasoning_content) ? [reasoningItem(reasoning_content)] : []),
    ...(typeof content === "string" ? [messageItem(content)] : []),
    ...listOf(tool_calls).filter(isObject).map(callItem),
  ];
}

/** From the first choice. A completion that has an `output` in the place of choices keeps it. */
export function responseOf({ choices, usage, ...fields }: JsonObject, request: JsonObject): JsonObject {
  const [{ message, finish_reason } = {} as JsonObject] = listOf(choices).filter(isObject);
  const { prompt_tokens = 1, completion_tokens = 1, total_tokens = 2 } = isObject(usage) ? usage : {};
  const reason = CUT_SHORT.get(finish_reason);
  return {
    id: newId("resp"),
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    status: reason ? "incomplete" : "completed",
    error: null,
    incomplete_details: reason ? { reason } : null,
    model: request.model,
    store: request.store ?? true,
    output: outputOf(isObject(message) ? message : {}),
    usage: {
      input_tokens: prompt_tokens,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: completion_tokens,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens,
    },
    ...fields,
  };
}
