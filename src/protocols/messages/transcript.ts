// Reads a system prompt and messages into a transcript. A shape that could hide a call or a result makes it incomplete.

import { joinRuns, likeRun, memoizeFrozen, runsOf } from "../../base/json/frozen.ts";
import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import {
  gapIfAbsent,
  itemsReader,
  type Transcript,
  type Turn,
  type TurnRole,
  transcriptOf,
} from "../../base/transcript.ts";
import { hasUnreadCalls } from "../chat/transcript.ts";
import { blocksOf, isHostedCall, isHostedResult, isTextBlock, nameOf } from "./blocks.ts";

const ROLES: unknown[] = ["system", "user", "assistant"];
/** What a user may send with no words. */
const ATTACHMENTS: ReadonlySet<unknown> = new Set(["image", "document", "container_upload"]);
/** Other blocks that are known to hold neither a call nor a result. */
const SILENT: ReadonlySet<unknown> = new Set([
  ...["thinking", "redacted_thinking", "fallback", "mcp_tool_listing", "tool_addition", "tool_removal"],
]);

const keyOf = (id: unknown): string => (typeof id === "string" ? id : "");

const textOf = (blocks: unknown[]): string =>
  blocks
    .filter(isTextBlock)
    .map(({ text }) => text)
    .join("\n");

/** Without the encrypted and binary parts, which no rule can read and which would crowd out the rest. */
function readable(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(readable);
  if (!isObject(value)) return value;
  const isOpaque = (key: string): boolean =>
    key.startsWith("encrypted_") || (key === "data" && value.type === "base64");
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, inner]) => (isOpaque(key) ? [] : [[key, readable(inner)]])),
  );
}

/** Text if it is text, with or without pictures. Anything else stays a value, so that all its strings are searched. */
function resultOf(content: unknown = null): unknown {
  const blocks = listOf(content);
  const isPlain = (block: unknown): boolean => isTextBlock(block) || (isObject(block) && block.type === "image");
  return blocks.some(isTextBlock) && blocks.every(isPlain) ? textOf(blocks) : readable(content);
}

function addCall(block: JsonObject, turns: Turn[]): boolean {
  if (typeof block.name !== "string") return false;
  const call = { key: keyOf(block.id), name: nameOf(block), arguments: block.input ?? "" };
  const last = turns.at(-1);
  if (last?.kind === "calls") last.calls.push(call);
  else turns.push({ kind: "calls", calls: [call] });
  return true;
}

/** Adds all but the author's own words, and says whether the block is known. */
function readBlock(block: JsonObject, role: TurnRole, turns: Turn[]): boolean {
  const { type, content } = block;
  if (type === "tool_use" || isHostedCall(block)) return role === "assistant" && addCall(block, turns);
  if (type === "tool_result" || isHostedResult(block)) {
    const failed = Boolean(block.is_error);
    turns.push({
      kind: "result",
      key: keyOf(block.tool_use_id),
      content: resultOf(content),
      ...(failed && { failed }),
    });
  } else if (type === "search_result") {
    turns.push({ kind: "text", role: "tool", text: textOf([block.source, block.title, content].flatMap(blocksOf)) });
  } else if (type === "compaction") {
    // One with no content failed, and replaced nothing.
    if (content ?? block.encrypted_content)
      turns.push({ kind: "text", role: "summary", text: textOf(blocksOf(content)) });
  } else return isTextBlock(block) || ATTACHMENTS.has(type) || SILENT.has(type);
  return true;
}

/** Adds what it can read of a message to an empty list, and says whether that was all. */
function readMessage(role: TurnRole, content: unknown, turns: Turn[]): boolean {
  const blocks = blocksOf(content);
  const known = blocks.filter((block) => isObject(block) && readBlock(block, role, turns)) as JsonObject[];
  // A message that only carries results is not the user's turn to speak, even with a picture that a tool took.
  const hasResults = known.some(({ type }) => type === "tool_result");
  const speaks = known.some((block) => isTextBlock(block) || (!hasResults && ATTACHMENTS.has(block.type)));
  if (speaks) turns.push({ kind: "text", role, text: textOf(known) });
  return known.length === blocks.length;
}

const readMessages = itemsReader(
  (message, turns) =>
    ROLES.includes(message.role) &&
    readMessage(message.role as TurnRole, message.content, turns) &&
    !hasUnreadCalls(message),
);

export function readTranscript({ system, messages }: JsonObject): Transcript {
  const prompt: Turn[] = [];
  const { turns, unread } = readMessages(listOf(messages));
  const pointer = readMessage("system", system, prompt) ? unread >= 0 && `/messages/${unread}` : "/system";
  const gap = pointer ? `${pointer} is not in the form of Messages, and may hold calls or results` : undefined;
  return transcriptOf(prompt.concat(turns), gap ?? gapIfAbsent(messages, "messages"));
}

/** Clients move `cache_control` to the newest blocks on every turn, and turn a text into a block to mark it. */
function unmarked(content: unknown): unknown[] {
  return blocksOf(content).map((block) => {
    if (!isObject(block)) return block;
    const { cache_control, ...rest } = block;
    return rest.type === "tool_result" ? { ...rest, content: unmarked(rest.content) } : rest;
  });
}

const unmarkedRun = memoizeFrozen((run: readonly unknown[]) =>
  likeRun(
    run,
    run.map((message) => (isObject(message) ? { ...message, content: unmarked(message.content) } : message)),
  ),
);

/** The conversation in a form that is equal from one turn to the next. */
export function conversationOf({ system, messages }: JsonObject): unknown[] {
  const prompt = system == null ? [] : [{ role: "system", content: system }];
  return joinRuns([prompt, ...runsOf(listOf(messages))].map(unmarkedRun));
}
