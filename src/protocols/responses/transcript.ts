// Reads a Responses request into a transcript. It is incomplete wherever the provider holds part of the conversation.

import { isText } from "../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import { gapIfAbsent, itemsReader, type Transcript, type Turn, transcriptOf } from "../../base/transcript.ts";
import { hasUnreadCalls, readMessage, readResult } from "../chat/transcript.ts";
import {
  answeredBy,
  argumentsOf,
  CALL_TYPES,
  hostedTypesOf,
  idFieldOf,
  inputOf,
  isInert,
  isOutput,
  nameOf,
} from "./items.ts";
import { isReference } from "./outputs.ts";

export const CONVERSATION_FIELDS = ["instructions", "input", "previous_response_id", "prompt"];

/** The ids of reasoning and of the model's messages, which hold no call or result. */
const HARMLESS_ID = /^(rs|msg)_/;

const keyOf = (id: unknown): string => `id ${typeof id === "string" ? id : ""}`;

const hasFailed = ({ status, error }: JsonObject): boolean =>
  status === "failed" || status === "incomplete" || Boolean(error);

function addCall(item: JsonObject, key: string, turns: Turn[]): void {
  turns.push({ kind: "calls", calls: [{ key, name: nameOf(item), arguments: argumentsOf(item) ?? "" }] });
}

function addResult(item: JsonObject, turns: Turn[]): boolean {
  // The provider's `mcp_call` brings the result of a request that was approved.
  if (item.type === "mcp_approval_response") return true;
  const key = keyOf(answeredBy(item));
  if (item.type === "tool_search_output" && !isText(item.call_id)) return addToolText(item.tools, turns);
  return readResult(key, item.output ?? item.result ?? item.tools ?? null, turns, hasFailed(item));
}

function addToolText(value: unknown, turns: Turn[]): true {
  turns.push({ kind: "text", role: "tool", text: writeJson(value ?? null) });
  return true;
}

/** One item is both the call and its result, unless the call was an earlier request for approval. */
function addHosted(item: JsonObject, turns: Turn[]): void {
  const { id, type, status, action, arguments: written, approval_request_id: request, ...found } = item;
  const key = keyOf(request ?? item.call_id ?? id);
  const isMcp = type === "mcp_call";
  if (!isText(request)) addCall(isMcp ? item : { ...item, name: String(type).replace(/_call$/, "") }, key, turns);
  const content = isMcp ? (item.output ?? item.error ?? null) : { ...found, ...sourcesOf(action) };
  turns.push({ kind: "result", key, content, ...(hasFailed(item) && { failed: true }) });
}

/** The pages that a search found are in its `action`, beside the model's own query. */
const sourcesOf = (action: unknown): JsonObject =>
  isObject(action) && action.sources ? { sources: action.sources } : {};

/** Adds what it can read of an item, and says whether that was all. */
function readItem(item: JsonObject, turns: Turn[]): boolean {
  const { type } = item;
  if (isReference(item)) return HARMLESS_ID.test(String(item.id));
  if (type == null || type === "message") return readMessage(item, turns) && !hasUnreadCalls(item);
  if (isOutput(item) || type === "program_output") return addResult(item, turns);
  if (type === "mcp_list_tools") return addToolText(item.tools, turns);
  if (type === "agent_message") return addToolText(item.content, turns);
  if (CALL_TYPES.has(type) || type === "program") addCall(item, keyOf(item[idFieldOf(item)]), turns);
  else if (hostedTypesOf(item).length > 0) addHosted(item, turns);
  else if (type === "compaction" || type === "compaction_summary")
    turns.push({ kind: "text", role: "summary", text: "" });
  else return isInert(item);
  return true;
}

const readItems = itemsReader(readItem);

export function readTranscript(body: JsonObject): Transcript {
  const { instructions } = body;
  const prompt: Turn[] = typeof instructions === "string" ? [{ kind: "text", role: "system", text: instructions }] : [];
  const { turns, unread } = readItems(inputOf(body));
  const stored = ["previous_response_id", "prompt"].find((field) => body[field] != null);
  let gap = stored && `${stored} names a part of the conversation that only the provider has`;
  if (unread >= 0) gap ??= `/input/${unread} is a reference or has an unknown form, and may hold calls or results`;
  return transcriptOf(prompt.concat(turns), gap ?? gapIfAbsent(body.input, "input"));
}
