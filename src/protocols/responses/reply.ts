// Finds the calls of a response, and writes it back with only those that leave.

import type { CallGroup, CompletionStatus, ToolCall } from "../../base/calls.ts";
import { newId } from "../../base/ids.ts";
import { digestOf } from "../../base/json/canonical.ts";
import { isEmpty, isText, listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { AllowsHosted, GroupOutcome, ModelReply } from "../../base/protocol.ts";
import { upstreamFailed } from "../../upstream/failure.ts";
import { tokensIn } from "../chat/tokens.ts";
import { ambiguous } from "../hidden-calls.ts";
import { CallReader, checkPart, checkSpeaker, itemsOf, readsTwoWays } from "./calls.ts";
import { argumentsOf, inputOf, isOutput, isReasoning, nameOf } from "./items.ts";

/** The parts of the request that a response repeats. Not `input`, which on a retry has the calls that were refused. */
const REPEATED = ["tools", "tool_choice", "metadata", "text", "prompt", "instructions"];
const NOT_SEARCHED = ["output", "usage", "tool_usage", ...REPEATED];
/** In the ids of items that the provider never made, which must not go back to it. */
export const GATEWAY_MARK = "_countersign";

/** Calls that follow one another, and the reasoning before the first. The provider takes neither back alone. */
interface Run {
  /** The position of its first item in the output. */
  start: number;
  reasoning: JsonObject[];
  call_ids: string[];
}

export function checkResponse({ output, object }: JsonObject): void {
  if (!Array.isArray(output) && !(output == null && object === "response")) {
    throw upstreamFailed("answered 200 with no response");
  }
}

/** Throws a 502 if a response has a call anywhere but in its output. */
export const checkSnapshot = (response: JsonObject): void => checkPart(response, NOT_SEARCHED);

/** Without the fields in which some servers repeat all that the model wrote. The same object, if it has none. */
export function withoutRawOutput(response: JsonObject): JsonObject {
  const { text: _format, output_messages, ...rest } = response;
  const raw = Object.keys({ ...tokensIn(rest), ...(!isEmpty(output_messages) && { output_messages }) });
  return raw.length === 0 ? response : { ...response, ...Object.fromEntries(raw.map((key) => [key, null])) };
}

export function textOf(items: JsonObject[]): string {
  const parts = items.flatMap(({ type, content }) => (type === "message" ? listOf(content) : []));
  return parts.map((part) => (isObject(part) && typeof part.text === "string" ? part.text : "")).join("");
}

function completionOf(response: JsonObject, calls: JsonObject[], request: JsonObject): CallGroup["completion"] {
  const { status, incomplete_details: details, usage } = response;
  const reason = (isObject(details) && details.reason) || status;
  const statusOf = (): CompletionStatus => {
    if (reason === "content_filter") return "filtered";
    if (status === "incomplete" || status === "failed" || status === "cancelled") return "incomplete";
    if (calls.some((call) => call.status === "incomplete")) return "incomplete";
    const cap = request.max_output_tokens;
    const reachedCap = typeof cap === "number" && isObject(usage) && Number(usage.output_tokens) >= cap;
    return reason !== "completed" || reachedCap ? "unverified" : "reported_complete";
  };
  return { status: statusOf(), reason };
}

/** `calls` are by their positions in `items`. */
function runsOf(items: JsonObject[], calls: Map<number, ToolCall>): Run[] {
  const runs: Run[] = [];
  for (const [at, { id }] of calls) {
    let start = at;
    while (items[start - 1]?.type === "reasoning") start--;
    if (calls.has(at - 1)) runs.at(-1)?.call_ids.push(id);
    else runs.push({ start, reasoning: items.slice(start, at), call_ids: [id] });
  }
  return runs;
}

export function readReply(
  { value, document }: ModelReply,
  request: JsonObject,
  allowsHosted?: AllowsHosted,
): CallGroup[] {
  const reader = new CallReader(request, allowsHosted);
  if (document.duplicates.length > 0) throw ambiguous("a repeated key");
  checkSnapshot(value);
  const items = itemsOf(value);
  items.forEach(checkSpeaker);
  const positions = items.flatMap((item, at) => (reader.isCall(item) ? at : []));
  const proposed = positions.map((at) => items[at] as JsonObject);
  if (proposed.some(readsTwoWays)) throw ambiguous("a call that reads two ways");
  const calls = reader.read(proposed);
  const runs = runsOf(items, new Map(calls.map((call, at) => [positions[at] as number, call])));
  const completion = completionOf(value, proposed, request);
  return [{ index: 0, calls, text: textOf(items), reasoning: { runs }, completion }];
}

/** A call whose reasoning stays behind gets a new item id, since the provider would ask for that reasoning. */
function itemsOfRun({ reasoning, call_ids }: Omit<Run, "start">, calls: ToolCall[]): JsonObject[] {
  const leaving = calls.filter(({ id }) => call_ids.includes(id));
  const items = leaving.map(({ native }) => native);
  if (reasoning.length === 0 || leaving[0]?.id === call_ids[0]) return [...reasoning, ...items];
  return items.map((item) =>
    isText(item.id) && item.call_id ? { ...item, id: newId(item.id.split("_")[0] + GATEWAY_MARK) } : item,
  );
}

export function release(calls: ToolCall[], { runs }: JsonObject): JsonObject {
  const all = (runs as Run[] | undefined) ?? [{ reasoning: [], call_ids: calls.map(({ id }) => id) }];
  return { output: all.flatMap((run) => itemsOfRun(run, calls)) };
}

/** The id of a response's notice. Either of the two ids then finds what was withheld. */
export const noticeIdOf = (responseId: string): string => `msg${GATEWAY_MARK}_${digestOf(responseId).slice(-32)}`;

function noticeItem({ id }: JsonObject, text: string): JsonObject {
  const content = [{ type: "output_text", text, annotations: [], logprobs: [] }];
  return {
    id: noticeIdOf(isText(id) ? id : newId("resp")),
    type: "message",
    status: "completed",
    role: "assistant",
    content,
  };
}

export function writeReply(response: JsonObject, [outcome]: GroupOutcome[]): JsonObject {
  const { reasoning, calls, withholds, notice } = outcome as GroupOutcome;
  const given = itemsOf(response);
  const output: JsonObject[] = [];
  let firstCall: number | undefined;
  let next = 0;
  for (const run of reasoning.runs as Run[]) {
    output.push(...given.slice(next, run.start));
    const items = itemsOfRun(run, calls);
    if (items.length > 0) firstCall ??= output.length;
    output.push(...items);
    next = run.start + run.reasoning.length + run.call_ids.length;
  }
  output.push(...given.slice(next));
  if (!withholds) return { ...response, output };
  // Reasoning with nothing after it would be paired with the notice.
  output.length = output.findLastIndex((item) => !isReasoning(item)) + 1;
  const governed: JsonObject = { ...withoutRawOutput(response), output };
  if (notice === undefined) return governed;
  // Clients join the texts of messages with nothing between.
  const text = isText(textOf(output)) ? `\n\n${notice}` : notice;
  // Some providers take no message between a call and its result.
  output.splice(firstCall ?? output.length, 0, noticeItem(response, text));
  if (typeof response.output_text === "string") governed.output_text = textOf(output);
  return governed;
}

/** Throws a 502 if a compacted conversation has a call that the caller did not send, such as one that was withheld. */
export function checkCompaction(compacted: JsonObject, request: JsonObject): void {
  checkSnapshot(compacted);
  const reader = new CallReader(request, () => true);
  const keyOf = (item: JsonObject): string => writeJson([item.type, item.call_id, nameOf(item), argumentsOf(item)]);
  const sent = new Set(inputOf(request).filter(isObject).map(keyOf));
  if (itemsOf(compacted).some((item) => !isOutput(item) && reader.isCall(item) && !sent.has(keyOf(item)))) {
    throw upstreamFailed("put a call that the request did not have into the compacted conversation");
  }
}
