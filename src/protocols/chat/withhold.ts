// Rewrites a completion so that it holds only the calls that leave, in the exact text that was judged.

import { CountersignError } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { Contract } from "../../contract/contracts.ts";
import { completionStatus, forcesCall, type ToolCall } from "../../judge/selection.ts";
import { type Decided, type Holds, withholding } from "../../pipeline/advice.ts";
import { noticeOf, type WithheldCall } from "../../pipeline/notice.ts";
import { textOf, withParagraph } from "./content.ts";
import { withoutTokens } from "./tokens.ts";

type DecidedChoice = Decided["choices"][number];

const CALL_REASONS: unknown[] = ["tool_calls", "function_call", "tool_use", "tool_call", "TOOL_CALL"];
const FAILED = /error|abort/i;

export function withoutCalls({ tool_calls, function_call, ...rest }: JsonObject): JsonObject {
  return rest;
}

function split({ calls }: Pick<DecidedChoice, "calls">, holds: Holds): { leaving: ToolCall[]; held: WithheldCall[] } {
  const leaving: ToolCall[] = [];
  const held: WithheldCall[] = [];
  for (const { judgement } of calls) {
    const { call, verdict, reasons } = judgement;
    const hold = withholding(holds, judgement);
    if (hold) held.push({ name: call.name, verdict, reasons, hold });
    else leaving.push(call);
  }
  return { leaving, held };
}

/** A message with no calls does not finish with one. A held reply is no error, and ends in words that clients know. */
function finishOf(given: unknown, held: boolean): unknown {
  if (!held) return CALL_REASONS.includes(given) ? "stop" : given;
  const status = completionStatus(given, false);
  if (status === "filtered") return "content_filter";
  return status === "incomplete" && !FAILED.test(String(given)) ? "length" : "stop";
}

function governedChoice(choice: JsonObject, judged: DecidedChoice, holds: Holds, profiled: boolean): JsonObject {
  const { leaving, held } = split(judged, holds);
  const withholds = held.length > 0;
  const message = withoutCalls(withholds ? withoutTokens(judged.message) : judged.message);
  for (const { form, tool_call } of leaving) {
    if (form === "legacy") message.function_call = tool_call.function;
    else message.tool_calls = [...((message.tool_calls as unknown[] | undefined) ?? []), tool_call];
  }
  // Under a profile the application may never read the verdicts, so the model's "done" must not be the last word.
  if (withholds && (profiled || (leaving.length === 0 && textOf(message.content).trim() === ""))) {
    message.content = withParagraph(message.content, noticeOf(held, profiled));
  }
  const finish_reason = leaving.length > 0 ? choice.finish_reason : finishOf(choice.finish_reason, withholds);
  return { ...(withholds ? withoutTokens(choice) : choice), message, finish_reason };
}

export function governedCompletion(completion: JsonObject, { governance, choices }: Decided, holds: Holds): JsonObject {
  const profiled = governance.source === "profile";
  const given = completion.choices as JsonObject[];
  const withholds = choices.some((judged) => split(judged, holds).held.length > 0);
  return {
    ...(withholds ? withoutTokens(completion) : completion),
    choices: choices.map((judged, at) => governedChoice(given[at] as JsonObject, judged, holds, profiled)),
  };
}

/** Whether a reply with its calls held would break the client's parser. */
export function refusesWhenHeld({ governance, selection }: Contract, { response_format: format }: JsonObject): boolean {
  const structured = isObject(format) && (format.type === "json_schema" || format.type === "json_object");
  return governance.mode === "enforce" && (structured || forcesCall(selection));
}

/** For a client that expects a call or JSON, and would choke on a notice. */
export function heldRefusal({ choices }: Decided, holds: Holds): CountersignError | undefined {
  const { held } = split({ calls: choices.flatMap(({ calls }) => calls) }, holds);
  return held.length === 0 ? undefined : new CountersignError("tool_call_held", noticeOf(held, true));
}
