// Writes a message with only the calls that leave, in a form that the provider takes back on the next turn.

import type { ToolCall } from "../../base/calls.ts";
import { isText, listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { GroupOutcome } from "../../base/protocol.ts";
import { blockOf, isCall, isHostedCall, isHostedResult, isThinking, nameOf, wordsIn } from "./blocks.ts";

/** The stop reasons that a held reply keeps. Any other would ask the client to run a call or to go on. */
const KEPT_REASONS: unknown[] = ["max_tokens", "model_context_window_exceeded", "refusal"];
const UNFINISHED_WORDS: unknown[] = ["incomplete_text", "incomplete_thinking"];

/** The error with which the provider itself would end one of its tools. */
function unavailable(call: JsonObject): JsonObject {
  const { type, id: tool_use_id } = call;
  if (type === "mcp_tool_use") return { type: "mcp_tool_result", tool_use_id, is_error: true, content: "unavailable" };
  const result = `${nameOf(call).replace(/^tool_search_.*/, "tool_search")}_tool_result`;
  return { type: result, tool_use_id, content: { type: `${result}_error`, error_code: "unavailable" } };
}

/**
 * A hosted call with no result is waiting for the client's, as code does that has called a tool. With none to come, the
 * provider would refuse the next turn.
 */
function endsOfHostedCalls(blocks: JsonObject[]): JsonObject[] {
  const waiting = new Map<unknown, JsonObject>();
  for (const block of blocks) {
    const { caller } = block;
    if (isHostedCall(block)) waiting.set(block.id, block);
    // The code may have begun in an earlier turn.
    else if (isCall(block) && isObject(caller) && isText(caller.tool_id) && !waiting.has(caller.tool_id)) {
      waiting.set(caller.tool_id, { id: caller.tool_id, name: "code_execution" });
    }
  }
  for (const { tool_use_id } of blocks.filter(isHostedResult)) waiting.delete(tool_use_id);
  return [...waiting.values()].map(unavailable);
}

/** The blocks with these calls in the place of their own. If any is missing, the rest go last. */
function contentWith(blocks: JsonObject[], calls: ToolCall[], notice?: string): JsonObject[] {
  const leaving = calls.map(blockOf);
  if (blocks.filter(isCall).length === calls.length && notice === undefined) {
    return blocks.map((block) => (isCall(block) ? (leaving.shift() as JsonObject) : block));
  }
  // Thinking is signed with all that came before it.
  const first = blocks.findIndex(isCall);
  const kept = blocks.filter((block, at) => !isCall(block) && !(first !== -1 && at > first && isThinking(block)));
  if (calls.length === 0) kept.push(...endsOfHostedCalls(blocks));
  // Clients join text blocks with nothing between them.
  if (notice !== undefined) kept.push({ type: "text", text: isText(wordsIn(kept)) ? `\n\n${notice}` : notice });
  return [...kept, ...leaving];
}

function endingOf({ stop_reason, stop_details: details }: JsonObject, { calls, withholds }: GroupOutcome): JsonObject {
  const changes = calls.length === 0 && (withholds ? !KEPT_REASONS.includes(stop_reason) : stop_reason === "tool_use");
  if (changes) return { stop_reason: "end_turn", ...(details != null && { stop_details: null }) };
  if (!withholds || !isObject(details) || details.resumption == null) return {};
  // The token resumes only the blocks that the model wrote.
  return { stop_details: { ...details, resumption: { type: "unavailable" } } };
}

export function writeReply(message: JsonObject, outcomes: GroupOutcome[]): JsonObject {
  const [outcome = { calls: [], reasoning: {}, withholds: true, notice: undefined }] = outcomes;
  const { content, incomplete_content: unfinished } = message;
  return {
    ...message,
    content: contentWith(listOf(content) as JsonObject[], outcome.calls, outcome.notice),
    ...(unfinished != null && {
      incomplete_content: listOf(unfinished).filter(
        (block) => isObject(block) && UNFINISHED_WORDS.includes(block.type),
      ),
    }),
    ...endingOf(message, outcome),
  };
}

export function release(calls: ToolCall[], { content }: JsonObject): JsonObject {
  return { role: "assistant", content: contentWith(listOf(content) as JsonObject[], calls) };
}
