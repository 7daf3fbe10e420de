// Rewrites a completion so that it holds only the calls that leave, in the exact text that was judged.

import type { Contract } from "../contract/contracts.ts";
import { CountersignError } from "../errors.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import { type Call, forcesCall } from "../judge/choice.ts";
import { textOf, withParagraph } from "../upstream/content.ts";
import { type Holds, withholding } from "./advice.ts";
import type { Judged, JudgedChoice } from "./judging.ts";
import { noticeOf, type WithheldCall } from "./notice.ts";

const KEPT_REASONS: unknown[] = ["length", "content_filter"];
const CALL_REASONS: unknown[] = ["tool_calls", "function_call"];

export function withoutCalls({ tool_calls, function_call, ...rest }: JsonObject): JsonObject {
  return rest;
}

function split({ calls }: Pick<JudgedChoice, "calls">, holds: Holds): { leaving: Call[]; held: WithheldCall[] } {
  const leaving: Call[] = [];
  const held: WithheldCall[] = [];
  for (const { judgement } of calls) {
    const { call, verdict, reasons } = judgement;
    const hold = withholding(holds, judgement);
    if (hold) held.push({ name: call.name, verdict, reasons, hold });
    else leaving.push(call);
  }
  return { leaving, held };
}

/** Under a profile the application may never read the verdicts, so the model's "done" must not be the last word. */
function governedChoice(choice: JsonObject, judged: JudgedChoice, holds: Holds, profiled: boolean): JsonObject {
  const { leaving, held } = split(judged, holds);
  const message = withoutCalls(judged.message);
  for (const { form, tool_call } of leaving) {
    if (form === "legacy") message.function_call = tool_call.function;
    else message.tool_calls = [...((message.tool_calls as unknown[] | undefined) ?? []), tool_call];
  }
  if (held.length > 0 && (profiled || (leaving.length === 0 && textOf(message.content).trim() === ""))) {
    message.content = withParagraph(message.content, noticeOf(held, profiled));
  }
  if (leaving.length > 0) return { ...choice, message };
  const stops =
    held.length > 0 ? !KEPT_REASONS.includes(choice.finish_reason) : CALL_REASONS.includes(choice.finish_reason);
  return { ...choice, message, ...(stops && { finish_reason: "stop" }) };
}

export function governedCompletion(completion: JsonObject, { governance, choices }: Judged, holds: Holds): JsonObject {
  const profiled = governance.source === "profile";
  const given = completion.choices as JsonObject[];
  return {
    ...completion,
    choices: choices.map((judged, at) => governedChoice(given[at] ?? {}, judged, holds, profiled)),
  };
}

/** Whether a reply with its calls held would break the client's parser. */
export function refusesWhenHeld({ governance, selection }: Contract, { response_format: format }: JsonObject): boolean {
  const structured = isObject(format) && (format.type === "json_schema" || format.type === "json_object");
  return governance.mode === "enforce" && (structured || forcesCall(selection));
}

/** For a client that expects a call or JSON, and would choke on a notice. */
export function heldRefusal({ choices }: Judged, holds: Holds): CountersignError | undefined {
  const { held } = split({ calls: choices.flatMap(({ calls }) => calls) }, holds);
  return held.length === 0 ? undefined : new CountersignError("tool_call_held", noticeOf(held, true));
}
