// Reads chat-completions messages into a transcript. A shape that could hide a call or a result makes it incomplete.

import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import {
  type CallsTurn,
  gapIfAbsent,
  itemsReader,
  type Transcript,
  type Turn,
  type TurnRole,
  transcriptOf,
} from "../../base/transcript.ts";

const ROLES = new Map<unknown, TurnRole>([
  ["system", "system"],
  ["developer", "system"],
  ["user", "user"],
  ["assistant", "assistant"],
]);
const TEXT_PARTS: ReadonlySet<unknown> = new Set(["text", "input_text", "output_text"]);
/** Parts that are known to hold neither a call nor a result. */
const OTHER_PARTS: ReadonlySet<unknown> = new Set([
  ...["image", "image_url", "input_image", "audio", "audio_url", "input_audio", "video", "video_url", "input_video"],
  ...["file", "input_file", "document", "document_url", "refusal", "thinking", "redacted_thinking", "reasoning"],
]);
/** Where other formats keep calls and results, as in `toolCalls`, `functionResponse` and Gemini's `parts`. */
const CALL_FIELD = /tool|function|call|^parts$/i;
const OWN_CALLS = ["tool_calls", "function_call"];
const CALL_MEMBERS: ReadonlySet<string> = new Set(["name", "arguments", "input"]);

const byId = (id: unknown): string => `id ${typeof id === "string" || typeof id === "number" ? id : ""}`;
const byName = (name: unknown): string => `name ${typeof name === "string" ? name : ""}`;
const partsOf = (content: unknown): unknown[] => (Array.isArray(content) ? content : content == null ? [] : [content]);
const isFilled = (value: unknown): boolean =>
  typeof value === "object" && value !== null && Object.values(value).some(Boolean);

function partText(part: unknown): string | undefined {
  if (typeof part === "string") return part;
  return isObject(part) && TEXT_PARTS.has(part.type) && typeof part.text === "string" ? part.text : undefined;
}

const isText = (part: unknown): boolean => partText(part) !== undefined;
const isKnownPart = (part: unknown): boolean => isText(part) || (isObject(part) && OTHER_PARTS.has(part.type));

/** The text parts of a message's content. Images, files and embedded tool results are not its author's words. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  return partsOf(content)
    .flatMap((part) => partText(part) ?? [])
    .join("\n");
}

function callOf(key: string, call: unknown): CallsTurn["calls"][number] | undefined {
  if (!isObject(call) || typeof call.name !== "string") return undefined;
  const written = call.arguments ?? call.input;
  // Its arguments may be under another name, such as `args`.
  if (written == null && Object.keys(call).some((member) => !CALL_MEMBERS.has(member))) return undefined;
  return { key, name: call.name, arguments: written ?? "" };
}

/** With the arguments that rules see in a custom call. */
const customOf = (custom: unknown): unknown =>
  isObject(custom) && custom.input != null ? { name: custom.name, arguments: { input: custom.input } } : custom;

/** Adds the calls of an assistant's message, and says whether it could read them all. */
function readCalls({ tool_calls, function_call }: JsonObject, turns: Turn[]): boolean {
  const found = partsOf(tool_calls || null).map((call) =>
    isObject(call) ? callOf(byId(call.id), call.function ?? customOf(call.custom)) : undefined,
  );
  if (isFilled(function_call) || (function_call && typeof function_call === "string")) {
    found.push(callOf(byName((function_call as JsonObject).name), function_call));
  }
  const calls = found.filter((call) => call !== undefined);
  if (calls.length > 0) turns.push({ kind: "calls", calls });
  return calls.length === found.length;
}

/** Adds a tool's result, and says whether it could read all of it. */
export function readResult(key: string, content: unknown, turns: Turn[], failed = false): boolean {
  const parts = partsOf(content);
  const hasText = parts.some(isText);
  turns.push({ kind: "result", key, content: hasText ? textOf(content) : content, ...(failed && { failed }) });
  return !hasText || parts.every(isKnownPart);
}

/** Whether a message has calls or results in a field that is not among those that were `read`. */
export function hasUnreadCalls(message: JsonObject, read: readonly string[] = []): boolean {
  // LangChain's messages keep a provider's calls here.
  if (isObject(message.additional_kwargs) && hasUnreadCalls(message.additional_kwargs)) return true;
  return Object.keys(message).some(
    (field) => !read.includes(field) && CALL_FIELD.test(field) && isFilled(message[field]),
  );
}

/** Adds what it can read of a message, and says whether that was all. */
export function readMessage(message: JsonObject, turns: Turn[]): boolean {
  const { role: named, content, tool_call_id } = message;
  // For a model that has no tool role, some clients send results as the user.
  if (named === "tool" || named === "function" || (named === "user" && tool_call_id)) {
    const key = named === "function" ? byName(message.name) : byId(tool_call_id);
    return readResult(key, content ?? null, turns, message.status === "error" || message.is_error === true);
  }
  const role = ROLES.get(named);
  if (!role) return false;
  const parts = partsOf(content);
  const onlyUnknown = parts.length > 0 && !parts.some(isKnownPart);
  if (!onlyUnknown) turns.push({ kind: "text", role, text: textOf(content) });
  return (role !== "assistant" || readCalls(message, turns)) && parts.every(isKnownPart);
}

const readMessages = itemsReader(
  (message, turns) =>
    readMessage(message, turns) && !hasUnreadCalls(message, message.role === "assistant" ? OWN_CALLS : []),
);

export function readTranscript(messages: unknown): Transcript {
  const { turns, unread } = readMessages(listOf(messages));
  const gap = `/messages/${unread} is not in the form of chat completions, and may hold calls or results`;
  return transcriptOf(turns, unread < 0 ? gapIfAbsent(messages, "messages") : gap);
}
