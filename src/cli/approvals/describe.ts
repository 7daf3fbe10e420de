// A hold as text for a terminal.

import type { Hold } from "../../approvals/view.ts";
import { labelOf, outline } from "../../base/json/outline.ts";
import { writeJson } from "../../base/json/value.ts";
import { termLines, timeLeft, trackRecord } from "../../console/wording.ts";
import { fields } from "../table.ts";

function argumentLines(text: string): string[] {
  const rows = outline(text);
  if (!rows?.length) return text.split("\n");
  return rows.map((row) => {
    const value = { string: ` ${JSON.stringify(row.text)}`, literal: ` ${row.text}`, group: "" }[row.kind];
    return `${"  ".repeat(row.depth)}${labelOf(row)}:${value}${row.repeated ? "  (repeated key)" : ""}`;
  });
}

function voteLine({ principal, decision, comment, revoked }: Hold["votes"][number]): string {
  const vote = `${principal} ${decision === "approve" ? "approved" : "denied"}${revoked ? " (key since revoked)" : ""}`;
  return comment ? `${vote}: ${comment}` : vote;
}

/** The call comes last, next to the question, so that a long message cannot push it off the screen. */
export function describeHold(hold: Hold, together: Hold[]): string {
  const { policy_key, action_key, context, outcomes } = hold.evidence;
  const live = hold.status === "pending" || hold.status === "approved";
  return fields({
    Hold: hold.id,
    Status: hold.caller_waiting ? `${hold.status}, and the caller is waiting` : hold.status,
    "Time left": live ? timeLeft(hold, Date.now()) : undefined,
    Requester: hold.principal,
    "End user": hold.user_id ?? undefined,
    "User asked": hold.last_user_message.split(/\r?\n/),
    Verdict: hold.verdict,
    Reasons: hold.reasons.map(({ code, message }) => `${message} (${code})`),
    Policy: [policy_key, action_key].filter(Boolean).join(" / "),
    Context: Object.keys(context).length > 0 ? writeJson(context) : undefined,
    Evidence: trackRecord(outcomes),
    Terms: hold.status === "blocked" ? undefined : termLines(hold),
    Votes: hold.votes.map(voteLine),
    "Made with": together.filter(({ id }) => id !== hold.id).map(({ id, status, name }) => `${id} ${status} ${name}`),
    Digest: hold.call_digest,
    Tool: hold.name,
    Arguments: argumentLines(hold.arguments),
  });
}
