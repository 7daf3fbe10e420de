// A hold as the API shows it.

import { type Static, Type } from "@sinclair/typebox";
import { BudgetUsage, Term } from "../base/conditions.ts";
import { AnyObject, Closed, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import { Evidence, Reason, Verdict } from "../base/verdict.ts";
import { type Caller, hasRole } from "../identity/caller.ts";
import { type BareHold, choiceIdOf, type StoredHold } from "./rows.ts";
import { approvalsOf, isLive, isStanding, reusableFor, roundOf, STATUSES, statusOf } from "./state-machine.ts";
import { ineligibility, isEditable, shortfall } from "./terms.ts";

export const HoldStatus = OneOf(STATUSES);
export const VoteDecision = OneOf(["approve", "deny"]);

export const Hold = Closed({
  id: Type.String(),
  status: HoldStatus,
  verdict: Verdict,
  reasons: Type.Array(Reason),
  name: Type.String({ description: "The tool." }),
  arguments: Type.String({ description: "The exact text that was judged, and that a release hands over." }),
  protocol: Type.String({ description: "The protocol that carried the call." }),
  tool_call: AnyObject({ description: "In the form of its protocol." }),
  call_digest: Type.String(),
  choice_id: Type.String({ description: "Shared by the calls that the model made together." }),
  principal: Type.String({ description: "The requester." }),
  user_id: Nullable(Type.String()),
  session_id: Nullable(Type.String()),
  last_user_message: Type.String({ description: "A long one has its middle left out." }),
  evidence: Evidence,
  budgets: Type.Array(BudgetUsage, { description: "As they stood when the call was last judged." }),
  round: Type.Integer({
    description:
      "Of voting, from 1. Another begins when the call comes to pass a budget, or one made with it is edited.",
  }),
  caller_waiting: Type.Boolean({ description: "A request is open until this hold is decided." }),
  terms: Type.Array(Term),
  votes: Type.Array(
    Closed({
      principal: Type.String(),
      decision: VoteDecision,
      comment: Nullable(Type.String()),
      at: Timestamp(),
      revoked: Type.Boolean({ description: "Its key has since been revoked, so it counts toward no release." }),
      reuse: Type.Boolean({ description: "It approves later calls too." }),
    }),
  ),
  votes_needed: Type.Array(Type.Integer(), { description: "For each term, the approvals still missing." }),
  vote_refusal: Nullable(Type.String(), { description: "Why the reader cannot vote on it, or null if they can." }),
  editable: Type.Boolean({ description: "A vote may bring other `arguments`." }),
  edit: Nullable(
    Closed({
      of: Type.String({ description: "The hold that this one took the place of." }),
      by: Type.String(),
      proposed: Type.String({ description: "The arguments as the model wrote them." }),
    }),
  ),
  superseded_by: Nullable(Type.String(), { description: "The hold of its latest edit." }),
  reuse_seconds: Nullable(Type.Number(), {
    description: "How long an approval with `reuse` lasts, if one is allowed.",
  }),
  standing_until: Nullable(Timestamp(), { description: "Set while its approval covers later calls." }),
  reuse_of: Nullable(Type.String(), { description: "The standing approval that covers it, in the place of votes." }),
  tool_result: Nullable(Type.String(), { description: "For a call that will not run: text that tells the model why." }),
  created_at: Timestamp(),
  expires_at: Timestamp(),
  finished_at: Nullable(Timestamp()),
});
export type Hold = Static<typeof Hold>;

export const HoldProgress = Type.Pick(Hold, ["id", "status", "caller_waiting", "terms", "votes", "votes_needed"]);
export type HoldProgress = Static<typeof HoldProgress>;

function toolResultOf(hold: StoredHold): string | null {
  const status = statusOf(hold);
  if (status === "expired") return "This call was not run: it was not approved and released in time.";
  if (status === "blocked") {
    return `This call was not run: it was blocked (${hold.call.reasons.map(({ message }) => message).join("; ")}).`;
  }
  if (status !== "denied") return null;
  const comment = hold.votes.find(({ decision }) => decision === "deny")?.comment;
  return `This call was not run: an approver denied it.${comment ? ` Their comment: ${comment}` : ""}`;
}

function voteRefusal(hold: StoredHold, reader: Caller): string | null {
  if (!hasRole(reader, "approver")) return "Voting needs the approver role.";
  if (!isLive(statusOf(hold))) return `The hold is ${statusOf(hold)}.`;
  return ineligibility(hold, reader) ?? null;
}

/** @internal */
export function progressOf(hold: BareHold, liveKeys: ReadonlySet<string>): HoldProgress {
  const { id, terms } = hold;
  const status = statusOf(hold);
  return {
    id,
    status,
    caller_waiting: isLive(status) && hold.waiting_until !== null && hold.waiting_until > hold.read_at,
    terms,
    votes: hold.votes.map(({ principal, decision, comment, at, key_id, reuse = false }) => {
      return { principal, decision, comment, at, revoked: !liveKeys.has(key_id), reuse };
    }),
    votes_needed:
      isLive(status) && !hold.reuse_of ? shortfall(hold, approvalsOf(hold.votes, liveKeys)) : terms.map(() => 0),
  };
}

/** @internal */
export function holdOf(hold: StoredHold, reader: Caller, liveKeys: ReadonlySet<string>): Hold {
  const { verdict, call_digest, principal, user_id } = hold;
  const { call, reasons, evidence, session_id, last_user_message, protocol = "chat", edit } = hold.call;
  const live = isLive(statusOf(hold));
  return {
    ...progressOf(hold, liveKeys),
    verdict,
    reasons,
    name: call.name,
    arguments: call.arguments,
    protocol,
    tool_call: call.tool_call,
    call_digest,
    choice_id: choiceIdOf(hold),
    principal,
    user_id,
    session_id,
    last_user_message,
    evidence,
    budgets: hold.call.budgets ?? [],
    round: roundOf(hold),
    vote_refusal: voteRefusal(hold, reader),
    editable: live && isEditable(hold.terms),
    edit: edit ? { of: edit.of, by: edit.by, proposed: edit.proposed } : null,
    superseded_by: hold.superseded_by,
    reuse_seconds: (live && reusableFor(hold)) || null,
    standing_until: (isStanding(hold, liveKeys) && hold.standing_until?.toISOString()) || null,
    reuse_of: hold.reuse_of,
    tool_result: toolResultOf(hold),
    created_at: hold.created_at.toISOString(),
    expires_at: hold.expires_at.toISOString(),
    finished_at: hold.finished_at?.toISOString() ?? null,
  };
}
