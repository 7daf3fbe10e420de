// Finds the calls in a provider's message, and says whether the model finished them.

import type { CallGroup, CompletionStatus, ToolCall } from "../../base/calls.ts";
import { newCallId } from "../../base/ids.ts";
import { isBlank, isText } from "../../base/json/lenient.ts";
import { mayRepeatOutside, objectSources } from "../../base/json/read.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { AllowsHosted, ModelReply } from "../../base/protocol.ts";
import { upstreamFailed } from "../../upstream/failure.ts";
import { ambiguous } from "../hidden-calls.ts";
import { isCall, isHostedCall, isHostedResult, kindOf, nameOf, storedBlock, wordsIn } from "./blocks.ts";
import { checkMessage, speakerCheck } from "./hidden-calls.ts";

/** The note on a streamed call whose block was never closed. */
export const UNCLOSED = "the stream did not say that the call was whole";

const INSIDE_INPUT = /^\/content\/\d+\/input\//;
/** A stop sequence or a pause may have come in the middle of a call, so those reasons verify nothing. */
const STATUS_OF_REASON = new Map<unknown, CompletionStatus>([
  ["tool_use", "reported_complete"],
  ["end_turn", "reported_complete"],
  ["max_tokens", "incomplete"],
  ["model_context_window_exceeded", "incomplete"],
  ["server_timeout", "incomplete"],
  ["schema_enforcement_failed", "incomplete"],
  ["refusal", "filtered"],
]);

/** Whether the provider says that it stopped the model. */
export const isCutShort = (reason: unknown): boolean =>
  (STATUS_OF_REASON.get(reason) ?? "reported_complete") !== "reported_complete";

export function checkReply({ content, stop_reason }: JsonObject): void {
  if (Array.isArray(content) || (content == null && isText(stop_reason))) return;
  throw upstreamFailed("answered 200 with no message");
}

/** An object is taken as it was written, since parsing has lost its repeated keys. */
export function argumentsOf(input: unknown, written: string | undefined): string {
  return isBlank(input) ? "{}" : (written ?? writeJson(input));
}

/** The calls among `blocks`, which are the list at `pointer` in `text`. A stream has no text, and each input is its own. */
export function callsIn(
  blocks: JsonObject[],
  pointer: string,
  { text, notes: mended }: Pick<ModelReply, "text" | "notes">,
): ToolCall[] {
  // A hosted tool's result must not pass for that of a call.
  const ids = new Set(
    blocks.map((block) => (isHostedCall(block) ? block.id : isHostedResult(block) && block.tool_use_id)),
  );
  let sources: Map<string, string> | undefined;
  return blocks.flatMap((block, position) => {
    if (!isCall(block)) return [];
    if (text !== undefined) sources ??= objectSources(text, "input");
    const id = isText(block.id) && !ids.has(block.id) ? block.id : newCallId();
    ids.add(id);
    const notes = [...(mended?.get(block) ?? [])];
    if (id !== block.id) notes.push(`the provider's id ${writeJson(block.id ?? null)} was replaced`);
    if (isBlank(block.input)) notes.push("a blank input was read as {}");
    const written = sources
      ? argumentsOf(block.input, sources.get(`${pointer}/${position}/input`))
      : String(block.input);
    const native = storedBlock({ ...block, id }, written);
    return { id, name: nameOf(block), arguments: written, kind: kindOf(block), native, notes };
  });
}

function statusOf({ stop_reason, usage }: JsonObject, { max_tokens }: JsonObject, calls: ToolCall[]): CompletionStatus {
  const status = STATUS_OF_REASON.get(stop_reason) ?? "unverified";
  if (status !== "reported_complete") return status;
  // Some providers label a reply that ran out of tokens as finished.
  const used = isObject(usage) ? usage.output_tokens : undefined;
  const reachedCap = typeof used === "number" && typeof max_tokens === "number" && used >= max_tokens;
  return reachedCap || calls.some(({ notes }) => notes.includes(UNCLOSED)) ? "unverified" : status;
}

export function readReply(reply: ModelReply, request: JsonObject, allowsHosted?: AllowsHosted): CallGroup[] {
  const { value: message, document } = reply;
  if (mayRepeatOutside(INSIDE_INPUT, document.duplicates)) throw ambiguous("a repeated key");
  const blocks = checkMessage(message);
  blocks.forEach(speakerCheck(request, allowsHosted));
  const calls = callsIn(blocks, "/content", reply);
  return [
    {
      index: 0,
      calls,
      text: wordsIn(blocks),
      // A thinking block is signed with its place among the calls, so each call leaves a mark.
      reasoning: { content: blocks.map((block) => (isCall(block) ? { type: "tool_use" } : block)) },
      completion: { status: statusOf(message, request, calls), reason: message.stop_reason },
    },
  ];
}
