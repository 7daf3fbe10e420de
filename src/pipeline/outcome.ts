// Decides what a reply may carry: a call leaves only if it has no hold, or this very request released its hold.

import type { HoldState } from "../approvals/open.ts";
import type { CountersignError } from "../base/errors.ts";
import { parseObject } from "../base/json/value.ts";
import type { GroupOutcome } from "../base/protocol.ts";
import type { Judgement } from "../judge/judgement.ts";
import type { Advice } from "./advice.ts";
import type { Judged, JudgedGroup } from "./judging.ts";
import { noticeOf, type WithheldCall } from "./notice.ts";

/** What a reply needs of a judged request. */
export interface Decided extends Pick<Judged, "governance"> {
  groups: (Pick<JudgedGroup, "index" | "text" | "reasoning" | "report"> & { calls: { judgement: Judgement }[] })[];
}

/** The hold of each call that has one, by the id of its judgement. It is `delivered` if this request released it. */
export type Holds = ReadonlyMap<string, HoldState & { delivered?: true }>;

export interface RequestOutcome {
  groups: GroupOutcome[];
  withheld: WithheldCall[];
  advice: Advice;
}

/** Writes the reply in the caller's protocol. An error is returned, not thrown, so that it is stored like any reply. */
export type Render = (outcome: RequestOutcome) => string | CountersignError;

export const idsOf = (holds: Holds): string[] => Array.from(holds.values(), ({ id }) => id);

export const statusesOf = (holds: Holds): HoldState["status"][] => Array.from(holds.values(), ({ status }) => status);

/** Under a profile the application may never read the verdicts, so the model's "done" must not be the last word. */
function noticeFollows({ source, mode, wait_seconds }: Decided["governance"], text: string): boolean {
  // An application that gets every call by redeeming it does read them, and a notice would only break its parser.
  const redeems = mode === "hold" && wait_seconds === 0;
  return source === "profile" && !(redeems && parseObject(text));
}

export function outcomeOf({ governance, groups }: Decided, holds: Holds): RequestOutcome {
  const { mode, source } = governance;
  const advice: Advice = { mode, authorization_granted: false, calls: [], held: [], choices: [] };
  const outcome: RequestOutcome = { groups: [], withheld: [], advice };
  for (const { index: choice_index, text, reasoning, report, calls } of groups) {
    const leaving: GroupOutcome["calls"] = [];
    const withheld: WithheldCall[] = [];
    for (const { judgement } of calls) {
      const hold = holds.get(judgement.id);
      const { id: receipt_id, call, call_digest, verdict, reasons, evidence } = hold?.edited ?? judgement;
      const { id: tool_call_id, name } = call;
      const stays = hold !== undefined && !hold.delivered;
      const hold_id = hold?.edited?.id ?? hold?.id ?? null;
      const placed = { withheld: stays, hold_id, ...(hold?.edited && { edit_of: hold.id }) };
      advice.calls.push({ receipt_id, choice_index, tool_call_id, name, verdict, ...placed, reasons, evidence });
      if (!stays) {
        leaving.push(call);
        continue;
      }
      withheld.push({ name, verdict, reasons, hold });
      const state = { status: hold.status, expires_at: hold.expires_at.toISOString() };
      advice.held.push({ hold_id: hold_id as string, receipt_id, tool_call: call.native, call_digest, ...state });
    }
    const profiled = source === "profile";
    const withholds = withheld.length > 0;
    const needsNotice = withholds && (noticeFollows(governance, text) || (leaving.length === 0 && text.trim() === ""));
    outcome.groups.push({
      calls: leaving,
      reasoning,
      withholds: withholds || calls.some(({ judgement }) => holds.get(judgement.id)?.edited),
      notice: needsNotice ? noticeOf(withheld, profiled) : undefined,
    });
    outcome.withheld.push(...withheld);
    if (report) advice.choices.push(report);
  }
  return outcome;
}
