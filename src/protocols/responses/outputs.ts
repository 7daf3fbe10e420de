// Answers to calls that never ran, or ran edited. A provider refuses to go on from a call that has none.

import { isText, listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { Continuation, WithheldReply } from "../../base/protocol.ts";
import { editNotice } from "../edits.ts";
import { answeredBy, CALL_TYPES, inputOf, isOutput } from "./items.ts";
import { GATEWAY_MARK, noticeIdOf, textOf } from "./reply.ts";

/** One transparent pixel, since a computer call can be answered only with a screenshot. */
const BLANK_SCREEN =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=";

/** The input item that answers a call with an error. `callType` is its item type. Undefined if none can. */
export function refusalOutput(callType: unknown, call_id: string, text: string): JsonObject | undefined {
  const type = CALL_TYPES.get(callType)?.output;
  switch (callType) {
    case "mcp_approval_request":
      return { type, approval_request_id: call_id, approve: false, reason: text };
    case "shell_call":
      return { type, call_id, output: [{ stdout: "", stderr: text, outcome: { type: "exit", exit_code: 1 } }] };
    case "apply_patch_call":
      return { type, call_id, status: "failed", output: text };
    case "computer_call":
      return { type, call_id, output: { type: "computer_screenshot", image_url: BLANK_SCREEN } };
    case "tool_search_call":
      return { type, call_id, execution: "client", status: "completed", tools: [] };
    default:
      return type === undefined ? undefined : { type, call_id, output: text };
  }
}

const hasGatewayId = (item: unknown): item is JsonObject & { id: string } =>
  isObject(item) && isText(item.id) && item.id.includes(GATEWAY_MARK);

export const isReference = ({ type, role, id }: JsonObject): boolean =>
  type === "item_reference" || (type == null && role == null && isText(id));

/** The provider never saw a notice, nor an id that the gateway made, so it must not be asked for them. */
function asProviderKnows(item: unknown, withheld: ReadonlyMap<string, WithheldReply>): unknown {
  if (!hasGatewayId(item)) return item;
  const { id, ...rest } = item;
  if (!isReference(item) && item.type !== "message") return rest;
  const content = isReference(item) ? withheld.get(id)?.notice : textOf([item]);
  return { role: "assistant", content: content ?? "A tool call was withheld." };
}

/** The item, with a notice if it answers an edited call. Only the output of a function or a custom tool has room for one. */
function withEditNotice(item: unknown, calls: WithheldReply["calls"]): unknown[] {
  if (!isObject(item) || !isOutput(item)) return [item];
  const edited = calls.find(({ id }) => id === answeredBy(item))?.edited;
  if (edited === undefined) return [item];
  const [{ type, output }, text] = [item, editNotice(edited)];
  if (type !== "function_call_output" && type !== "custom_tool_call_output") {
    return [item, { role: "assistant", content: text }];
  }
  return [
    { ...item, output: isText(output) ? `${output}\n\n${text}` : [...listOf(output), { type: "input_text", text }] },
  ];
}

/** Unless it comes with its encrypted content, the provider finds reasoning by its id. */
const isBareReasoning = (item: JsonObject): boolean => item.type === "reasoning" && !isText(item.encrypted_content);

export const continuation: Continuation = {
  storedIds(reply) {
    const items = listOf(reply.output).filter(isObject);
    return (reply.store === false ? items.filter(isBareReasoning) : [reply, ...items])
      .map(({ id }) => id)
      .filter(isText);
  },

  referencesIn(body) {
    const items = inputOf(body)
      .filter(isObject)
      .filter((item) => (isReference(item) || isBareReasoning(item)) && !hasGatewayId(item));
    return [body.previous_response_id, ...items.map(({ id }) => id)].filter(isText);
  },

  keyOf: ({ id, store }) => (isText(id) && store !== false ? noticeIdOf(id) : undefined),

  keysIn(body) {
    const { previous_response_id: previous } = body;
    const notices = inputOf(body).filter(hasGatewayId).filter(isReference);
    return [...notices.map(({ id }) => id), ...(isText(previous) ? [noticeIdOf(previous)] : [])];
  },

  restore(body, withheld) {
    const { previous_response_id: previous } = body;
    const given = inputOf(body);
    const named = isText(previous) ? withheld.get(noticeIdOf(previous)) : undefined;
    const last = named?.lastAttempt;
    const unanswered = (last ?? named)?.calls ?? [];
    const goesOnFrom = last && { previous_response_id: last.id };
    if (unanswered.length === 0 && !given.some(hasGatewayId)) return { ...goesOnFrom };
    const answered = new Set(given.filter(isObject).filter(isOutput).map(answeredBy));
    const outputs = unanswered.flatMap(({ id, type, notice }) =>
      answered.has(id) ? [] : (refusalOutput(type, id, notice) ?? []),
    );
    const items = given.flatMap((item) => withEditNotice(asProviderKnows(item, withheld), unanswered));
    return { ...goesOnFrom, input: [...outputs, ...items] };
  },
};
