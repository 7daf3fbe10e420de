// Rewrites a completion so that it holds only the calls that leave, in the exact text that was judged.

import type { HoldState } from "../approvals/open.ts";
import type { Contract } from "../contract/contracts.ts";
import { CountersignError } from "../errors.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import { type Call, forcesCall } from "../judge/choice.ts";
import { type Holds, withholding } from "./advice.ts";
import type { Judged, JudgedChoice } from "./judging.ts";

const KEPT_REASONS: unknown[] = ["length", "content_filter"];
const CALL_REASONS: unknown[] = ["tool_calls", "function_call"];

export function withoutCalls({ tool_calls, function_call, ...rest }: JsonObject): JsonObject {
  return rest;
}

function split({ calls }: Pick<JudgedChoice, "calls">, holds: Holds): { leaving: Call[]; held: string[] } {
  const describe = ({ name }: Call, { status, id }: HoldState): string =>
    `${JSON.stringify(name.slice(0, 100))} is ${status} (hold ${id})`;
  const leaving: Call[] = [];
  const held: string[] = [];
  for (const { judgement } of calls) {
    const hold = withholding(holds, judgement);
    if (hold) held.push(describe(judgement.call, hold));
    else leaving.push(judgement.call);
  }
  return { leaving, held };
}

const noticeOf = (held: string[]): string =>
  `The gateway withheld ${held.length === 1 ? "a tool call" : "tool calls"}: ${held.join("; ")}.`;

const isEmpty = (content: unknown): boolean =>
  typeof content === "string" ? content.trim() === "" : !Array.isArray(content) || content.length === 0;

function governedChoice(choice: JsonObject, judged: JudgedChoice, holds: Holds): JsonObject {
  const { leaving, held } = split(judged, holds);
  const message = withoutCalls(judged.message);
  for (const { form, tool_call } of leaving) {
    if (form === "legacy") message.function_call = tool_call.function;
    else message.tool_calls = [...((message.tool_calls as unknown[] | undefined) ?? []), tool_call];
  }
  if (leaving.length > 0) return { ...choice, message };
  if (held.length > 0 && isEmpty(message.content)) message.content = noticeOf(held);
  const stops =
    held.length > 0 ? !KEPT_REASONS.includes(choice.finish_reason) : CALL_REASONS.includes(choice.finish_reason);
  return { ...choice, message, ...(stops && { finish_reason: "stop" }) };
}

export function governedCompletion(completion: JsonObject, { choices }: Judged, holds: Holds): JsonObject {
  const given = completion.choices as JsonObject[];
  return { ...completion, choices: choices.map((judged, at) => governedChoice(given[at] ?? {}, judged, holds)) };
}

/** Whether a reply with its calls held would break the client's parser. */
export function refusesWhenHeld({ governance, selection }: Contract, { response_format: format }: JsonObject): boolean {
  const structured = isObject(format) && (format.type === "json_schema" || format.type === "json_object");
  return governance.mode === "enforce" && (structured || forcesCall(selection));
}

/** For a client that expects a call or JSON, and would choke on a notice. */
export function heldRefusal({ choices }: Judged, holds: Holds): CountersignError | undefined {
  const { held } = split({ calls: choices.flatMap(({ calls }) => calls) }, holds);
  return held.length === 0 ? undefined : new CountersignError("tool_call_held", noticeOf(held));
}
