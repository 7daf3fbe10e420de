// The words that tell a reader, and the model on its next turn, which calls were withheld and why.

import { WITH_OTHERS } from "../approvals/matching.ts";
import type { HoldState } from "../approvals/open.ts";
import { CountersignError } from "../base/errors.ts";
import type { Reason, Verdict } from "../base/verdict.ts";

export interface WithheldCall {
  name: string;
  verdict: Verdict;
  reasons: readonly Reason[];
  hold: Pick<HoldState, "id" | "status" | "comment" | "blockedBy">;
}

/** Every call is named, since asking again needs its hold's id. The rest is bounded: it is read on every later turn. */
const MOST = { explained: 10, reasons: 3, name: 100, reason: 300, comment: 2000 };
const URGENCY: Record<Verdict, number> = { BLOCK: 1, ASK: 2, ACT: 3 };
const LAYOUT = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu;

/** A reason may repeat an argument, which must not pass for the gateway's own words, so its quotes become single. */
function quoted(text: string, most: number): string {
  const kept = text.length > most ? `${text.slice(0, most)}…` : text;
  return JSON.stringify(kept.toWellFormed().replace(LAYOUT, " ").replaceAll('"', "'"));
}

/** How the rules failed is for their author, and would show a model how to make them fail. */
const wordsOf = (reason: Reason): string =>
  reason.code === "advice_error" ? "the call could not be checked" : reason.message || reason.code;

/** The reasons that kept the call back. Those of an ACT say why it could have run, and are left out. */
function reasonsAgainst({ verdict, reasons, hold }: WithheldCall): readonly Reason[] {
  const isNew = ({ code, message }: Reason): boolean =>
    code !== WITH_OTHERS.code && !reasons.some((own) => own.code === code && own.message === message);
  const later = hold.blockedBy?.filter(isNew) ?? [];
  if (later.length > 0) return later;
  return verdict === "ACT" ? [] : reasons;
}

function why(call: WithheldCall): string {
  const all = [...new Set(reasonsAgainst(call).map(wordsOf))];
  if (all.length === 0) return "";
  const shown = all.slice(0, MOST.reasons).map((words) => quoted(words, MOST.reason));
  const more = all.length > shown.length ? ` and ${all.length - shown.length} more` : "";
  return ` ${all.length === 1 ? "Reason" : "Reasons"}: ${shown.join(", ")}${more}.`;
}

const commentOn = ({ hold: { comment } }: WithheldCall): string =>
  comment ? ` The approver's comment: ${quoted(comment, MOST.comment)}.` : "";

const urgencyOf = ({ hold, verdict }: WithheldCall): number => (hold.comment ? 0 : URGENCY[verdict]);

/** `explains` adds the reasons and comments, for a reader who is not shown the verdicts in any other way. */
export function noticeOf(calls: readonly WithheldCall[], explains: boolean): string {
  const explained = explains ? calls.toSorted((a, b) => urgencyOf(a) - urgencyOf(b)).slice(0, MOST.explained) : [];
  const lines = calls.map((call) => {
    const state = `${quoted(call.name, MOST.name)} is ${call.hold.status} (hold ${call.hold.id}).`;
    return explained.includes(call) ? state + why(call) + commentOn(call) : state;
  });
  if (lines.length === 1) return `The gateway withheld a tool call: ${lines[0]}`;
  return ["The gateway withheld tool calls:", ...lines].join("\n- ");
}

/** What the model is given as the result of a call that was refused. */
export const toolErrorOf = (call: WithheldCall): string =>
  `${noticeOf([call], true)} Neither it nor any call made with it has run.`;

/** The notice as an error, for a client that cannot take it as text. */
export function heldRefusal(calls: readonly WithheldCall[]): CountersignError | undefined {
  return calls.length === 0 ? undefined : new CountersignError("tool_call_held", noticeOf(calls, true));
}
