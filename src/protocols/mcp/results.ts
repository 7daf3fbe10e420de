// What became of a forwarded call, what rules may read of its result, and the answers that the gateway makes itself.

import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { ReceiptNote } from "../../base/protocol.ts";
import { editNotice } from "../edits.ts";
import { type RpcAnswer, withMeta } from "./messages.ts";

/** `failed` means that the server said so, or never got the call. With `unknown`, the call may have run. */
export type ResultStatus = "returned" | "failed" | "unknown";

/** The words of a result, without its images and audio. */
export interface ResultContent {
  text?: string;
  /** JSON text, where that says something else than `text`. */
  structured?: string;
  /** It was too large to keep. */
  omitted?: true;
  /** The server reported an error. */
  failed?: true;
}

const RECEIPT_META_KEY = "countersign/receipt";
const WITHHELD = -32010;
const REPEAT_HINT = "It has not run. Once a person has approved it, repeat the call with the same arguments.";

export const needsInput = (answer: RpcAnswer): answer is { result: JsonObject } =>
  "result" in answer && answer.result.resultType === "input_required";

export const statusOf = (answer: RpcAnswer): ResultStatus =>
  "error" in answer || answer.result.isError === true ? "failed" : "returned";

/** Of content blocks, resource contents and prompt messages alike. */
function textsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(textsIn);
  if (!isObject(value)) return [];
  const own = value.type === "resource_link" ? [value.uri, value.name, value.description] : [value.text];
  const inner = [value.content, value.contents, value.messages, value.resource];
  return [...own.filter((text) => typeof text === "string"), ...textsIn(inner)];
}

export const contentOf = (answer: RpcAnswer): ResultContent => ({
  ...wordsOf(answer),
  ...(statusOf(answer) === "failed" && { failed: true }),
});

function wordsOf(answer: RpcAnswer): ResultContent {
  if ("error" in answer) return { text: answer.error.message };
  const text = textsIn(answer.result).join("\n");
  if (answer.result.structuredContent === undefined) return { text };
  const structured = writeJson(answer.result.structuredContent);
  return text === "" || text === structured ? { text: structured } : { text, structured };
}

export function withReceipt(answer: RpcAnswer, note: ReceiptNote): RpcAnswer {
  return "error" in answer ? answer : { result: withMeta(answer.result, { [RECEIPT_META_KEY]: note }) };
}

export function withEditNotice(answer: RpcAnswer, edited: JsonObject): RpcAnswer {
  if ("error" in answer || !Array.isArray(answer.result.content)) return answer;
  const text = editNotice(writeJson(edited));
  return { result: { ...answer.result, content: [...answer.result.content, { type: "text", text }] } };
}

/** A tool's failure is a result, so that the model reads it. The other methods have only errors. */
export function withheldAnswer(method: string, stateless: boolean, notice: string, note: ReceiptNote): RpcAnswer {
  const text = note.status === "pending" || note.status === "approved" ? `${notice} ${REPEAT_HINT}` : notice;
  if (method !== "tools/call") return { error: { code: WITHHELD, message: text, data: note } };
  const result = { content: [{ type: "text", text }], isError: true, ...(stateless && { resultType: "complete" }) };
  return withReceipt({ result }, note);
}
