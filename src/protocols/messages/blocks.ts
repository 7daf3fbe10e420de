// The content blocks of a message: which are calls, who runs them, and what they are named.

import type { CallText, ToolCall } from "../../base/calls.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { isText } from "../../base/json/lenient.ts";
import { readJson } from "../../base/json/read.ts";
import { isObject, type JsonObject, RawJson, writeJson } from "../../base/json/value.ts";
import { holdsCall } from "../hidden-calls.ts";

/** These, and the results of hosted tools, are known to hold nothing that a client runs. */
const PROVIDER_BLOCKS: ReadonlySet<unknown> = new Set(["compaction", "mcp_tool_listing", "fallback"]);
const PLAIN_BLOCKS: ReadonlySet<unknown> = new Set(["text", "thinking", "redacted_thinking"]);
/** A deeper input is kept as text, since printing it could overflow the stack. */
const MAX_DEPTH = 64;

export const isThinking = ({ type }: JsonObject): boolean => type === "thinking" || type === "redacted_thinking";

/** A call that the provider runs itself. */
export const isHostedCall = ({ type }: JsonObject): boolean => type === "server_tool_use" || type === "mcp_tool_use";

export const isHostedResult = ({ type }: JsonObject): boolean =>
  typeof type === "string" && type.endsWith("_tool_result");

/** The type of tool that the provider's MCP connector counts as. */
export const MCP_TOOLSET = "mcp_toolset";

/** For a hosted call or result, how the type of its tool begins: `web_search` for `web_search_20250305`. */
export function hostedTypeOf(block: JsonObject): string {
  if (block.type === "mcp_tool_use" || block.type === "mcp_tool_result") return MCP_TOOLSET;
  const name = isHostedCall(block) ? nameOf(block) : String(block.type).replace(/_tool_result$/, "");
  // Code execution has a shell and an editor, which have names of their own.
  return name.endsWith("_code_execution") ? "code_execution" : name;
}

export const isProviderBlock = (block: JsonObject): boolean =>
  isHostedCall(block) || isHostedResult(block) || PROVIDER_BLOCKS.has(block.type);

/** Whether a client might run it: a `tool_use`, or a block of an unknown type that looks like a call. */
export function isCall(block: JsonObject): boolean {
  if (block.type === "tool_use") return true;
  if (PLAIN_BLOCKS.has(block.type) || isProviderBlock(block)) return false;
  return "input" in block || holdsCall(block);
}

export function kindOf({ type, name, toolset_name }: JsonObject): string {
  if (type !== "tool_use" || !isText(name)) return "unknown";
  if (toolset_name == null) return "tool_use";
  return isText(toolset_name) ? "toolset_member" : "unknown";
}

export const memberName = (toolset: string, member: string): string => `${toolset}__${member}`;

/** The name that rules and bindings know a call by. */
export function nameOf({ type, name, toolset_name, server_name }: JsonObject): string {
  if (typeof name !== "string") return "";
  if (type === "mcp_tool_use" && isText(server_name)) return `mcp__${server_name}__${name}`;
  return isText(toolset_name) ? memberName(toolset_name, name) : name;
}

/** Arguments as the value of `input`, printed as they were judged. Text that is not JSON can only go as a string. */
export function inputOf(text: string): RawJson | string {
  try {
    JSON.parse(text);
    return new RawJson(text);
  } catch {
    return text;
  }
}

export function parsedInput(text: string): unknown {
  try {
    return readJson(text, MAX_DEPTH).value;
  } catch {
    return text;
  }
}

/** Receipts sign the text of a call. Where printing `input` would not give it back, it is kept in `input_text`. */
export function storedBlock({ input_text, ...block }: JsonObject, text: string): JsonObject {
  const input = parsedInput(text);
  return { ...block, input, ...(JSON.stringify(input) !== text && { input_text: text }) };
}

/** Undefined if its two forms differ. */
export function readStoredBlock(block: JsonObject): CallText | undefined {
  const { input, input_text: text = writeJson(input) } = block;
  // Long numbers may have been rounded when the block was read.
  const rounded = (value: unknown): unknown => JSON.parse(writeJson(value ?? null));
  const agrees = typeof text === "string" && sameJson(rounded(parsedInput(text)), rounded(input));
  return agrees ? { name: nameOf(block), arguments: text } : undefined;
}

/** The block in which a call leaves. */
export function blockOf({ native: { input_text, ...block }, arguments: text }: ToolCall): JsonObject {
  return { ...block, input: inputOf(text) };
}

/** A message's content, which is a text or a list of blocks. */
export function blocksOf(content: unknown): unknown[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  return Array.isArray(content) ? content : content == null ? [] : [content];
}

export const isTextBlock = (block: unknown): block is JsonObject & { text: string } =>
  isObject(block) && block.type === "text" && typeof block.text === "string";

/** The words for the reader. A reply with citations is cut into blocks in the middle of its sentences. */
export const wordsIn = (blocks: unknown[]): string =>
  blocks.map((block) => (isTextBlock(block) ? block.text : "")).join("");
