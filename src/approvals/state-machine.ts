// The state machine of a hold:
//
//   pending ⇄ approved → released
//   pending | approved → denied | expired | blocked | superseded

import type { Term } from "../base/conditions.ts";
import { CountersignError, type ErrorCode } from "../base/errors.ts";
import { samePerson } from "../identity/caller.ts";
import { type Budgeted, newlyExceeds } from "../judge/budgets/usage.ts";
import { isBlocked } from "../judge/disposition.ts";
import { isAdviceError } from "../judge/doubts.ts";
import { secondsAfter } from "../store/clock.ts";
import { asksNoMore, covers, reuseSeconds } from "./reuse.ts";
import {
  ineligibility,
  isEditable,
  meetsTerms,
  type Requirement,
  termsOfEdit,
  termsOrDefault,
  type Voter,
} from "./terms.ts";

export const STATUSES = ["pending", "approved", "released", "denied", "expired", "blocked", "superseded"] as const;
export type Status = (typeof STATUSES)[number];

export const isLive = (status: Status): boolean => status === "pending" || status === "approved";

export interface Vote extends Voter {
  key_id: string;
  decision: "approve" | "deny";
  comment: string | null;
  at: string;
  /** The voter approves later calls of its kind too. */
  reuse?: true | undefined;
}

export interface VotingState extends Requirement {
  id: string;
  status: Status;
  call_digest: string;
  /** `edit.terms` are those of the hold that it took the place of. */
  call: Pick<Budgeted, "reasons" | "budgets"> & { together?: boolean; round?: number; edit?: { terms: Term[] } };
  votes: Vote[];
  /** Past its expiry, by the database's clock. */
  lapsed: boolean;
  /** When it was read, by the database's clock. */
  read_at: Date;
  reuse_scope: string | null;
  standing_until: Date | null;
  reuse_of: string | null;
}

export type HoldChange = Pick<VotingState, "status"> &
  Partial<Pick<VotingState, "votes" | "terms" | "standing_until" | "reuse_of">>;

/** A refused step can still change the hold: a release that finds a new BLOCK, for one. */
export interface Transition {
  change?: HoldChange;
  refusal?: CountersignError;
}

const refuse = (code: ErrorCode, message: string): CountersignError => new CountersignError(code, message);

export const statusOf = ({ status, lapsed }: Pick<VotingState, "status" | "lapsed">): Status =>
  lapsed && isLive(status) ? "expired" : status;

/** `liveKeys` holds the ids of the voters' keys that are not revoked. */
export const approvalsOf = (votes: Vote[], liveKeys: ReadonlySet<string>): Vote[] =>
  votes.filter(({ decision, key_id }) => decision === "approve" && liveKeys.has(key_id));

export const roundOf = ({ call }: Pick<VotingState, "call">): number => call.round ?? 1;

/** A new round keeps the call, so its digest cannot show that the voter read the hold before what began the round. */
export function roundRefusal(hold: VotingState, round = 1): CountersignError | undefined {
  if (round === roundOf(hold)) return undefined;
  const why = round < roundOf(hold) ? ", since it would now pass a budget or a call made with it was edited" : "";
  const message = `Hold ${hold.id} is in round ${roundOf(hold)} of voting${why}. Read it again, and approve that round.`;
  return refuse("invalid_state", message);
}

function voteRefusal(hold: VotingState, voter: Voter, callDigest: string): CountersignError | undefined {
  const reason = ineligibility(hold, voter);
  if (reason !== undefined) return refuse("vote_not_allowed", reason);
  if (callDigest !== hold.call_digest) {
    return refuse("digest_mismatch", "call_digest is not that of the held call. Read the hold again.");
  }
  const status = statusOf(hold);
  return isLive(status) ? undefined : refuse("invalid_state", `Hold ${hold.id} is ${status}, so it takes no vote.`);
}

/** For how long an approval of it could be reused. */
export const reusableFor = ({ reuse_scope, terms }: VotingState): number | undefined =>
  reuse_scope ? reuseSeconds(terms) : undefined;

function reuseRefusal(hold: VotingState): CountersignError | undefined {
  if (reusableFor(hold) !== undefined) return undefined;
  const lack =
    reuseSeconds(hold.terms) === undefined
      ? "not every term has reuse with a key"
      : "its request sent no session_id or X-Session-Id";
  return refuse("vote_not_allowed", `An approval of this call cannot be reused: ${lack}.`);
}

export function afterVote(
  hold: VotingState,
  vote: Vote,
  callDigest: string,
  liveKeys: ReadonlySet<string>,
): Transition {
  const refusal = voteRefusal(hold, vote, callDigest) ?? (vote.reuse && reuseRefusal(hold));
  if (refusal) return { refusal };
  const votes = [...hold.votes.filter(({ principal }) => !samePerson(principal, vote.principal)), vote];
  if (vote.decision === "deny") return { change: { status: "denied", votes } };
  const approvals = approvalsOf(votes, liveKeys);
  const met = meetsTerms(hold, approvals);
  const change: HoldChange = { status: met || hold.reuse_of ? "approved" : "pending", votes };
  const seconds = met && approvals.every(({ reuse }) => reuse) ? reusableFor(hold) : undefined;
  // Voting again does not make it last longer.
  if (seconds !== undefined) change.standing_until = hold.standing_until ?? secondsAfter(hold.read_at, seconds);
  else if (hold.standing_until) change.standing_until = null;
  return { change };
}

/** Whether its approval covers later calls now. It outlasts the hold's own release and expiry, but no objection. */
export function isStanding(hold: Omit<VotingState, "call">, liveKeys: ReadonlySet<string>): boolean {
  const { status, standing_until, read_at, votes } = hold;
  if (!standing_until || standing_until <= read_at) return false;
  return ["approved", "released", "expired"].includes(status) && meetsTerms(hold, approvalsOf(votes, liveKeys));
}

export const withoutReuse = ({ votes }: VotingState): Pick<VotingState, "votes" | "standing_until"> => ({
  votes: votes.map(({ reuse: _reuse, ...vote }) => vote),
  standing_until: null,
});

const statusByVotes = (hold: Requirement, votes: Vote[], liveKeys: ReadonlySet<string>): Status =>
  meetsTerms(hold, approvalsOf(votes, liveKeys)) ? "approved" : "pending";

/** For a live hold whose standing approval is revoked. */
export const afterLosingCover = (hold: VotingState, liveKeys: ReadonlySet<string>): HoldChange => ({
  status: statusByVotes(hold, hold.votes, liveKeys),
  reuse_of: null,
});

/** Once a key that voted on it, or on the `standing` approval that covers it, is revoked. */
export function afterRevocation(
  hold: VotingState,
  liveKeys: ReadonlySet<string>,
  standing?: VotingState,
): HoldChange | undefined {
  if (!isLive(statusOf(hold))) return undefined;
  return standing && isStanding(standing, liveKeys) ? undefined : afterLosingCover(hold, liveKeys);
}

export function editRefusal(hold: VotingState, editor: Voter, callDigest: string): CountersignError | undefined {
  const refusal = voteRefusal(hold, editor, callDigest);
  if (refusal || isEditable(hold.terms)) return refusal;
  return refuse(
    "vote_not_allowed",
    "This call cannot be edited, since not every term is editable. Approve or deny it.",
  );
}

const inWords = (reasons: { message: string }[]): string => reasons.map(({ message }) => message).join("; ");

export const refusedEdit = (reasons: { message: string }[]): CountersignError =>
  refuse("edit_refused", `The edit is refused, and the hold is unchanged: ${inWords(reasons)}`);

/** How the hold of an edit begins. Throws if the edited call could never be released. */
export function afterEdit(
  old: VotingState,
  vote: Vote,
  edited: Budgeted,
  liveKeys: ReadonlySet<string>,
): Pick<VotingState, "status" | "votes" | "terms"> {
  if (isBlocked(edited)) throw refusedEdit(edited.reasons);
  if (edited.doubts.some(isAdviceError)) {
    throw refuse("judgement_failed", `The edit could not be judged: ${inWords(edited.reasons)}`);
  }
  const terms = termsOfEdit(old.terms, edited.terms);
  // As at a release, a budget is passed only by the votes of people who have seen that.
  const votes = newlyExceeds(old.call.budgets, edited.budgets) ? [] : [vote];
  return { status: statusByVotes({ ...old, terms }, votes, liveKeys), votes, terms };
}

/**
 * Approvers saw it beside another call than the one that will now run. So only the editor's vote stays, and a new round
 * refuses the votes that others were about to cast.
 */
export function afterSiblingEdit<Hold extends VotingState>(
  hold: Hold,
  editor: Voter,
  liveKeys: ReadonlySet<string>,
): (HoldChange & Pick<Hold, "call">) | undefined {
  if (!isLive(statusOf(hold))) return undefined;
  const call = { ...hold.call, round: roundOf(hold) + 1 };
  const votes = hold.votes.filter(({ principal }) => samePerson(principal, editor.principal));
  if (votes.length === hold.votes.length) return { status: hold.status, call };
  return { status: statusByVotes(hold, votes, liveKeys), call, votes, standing_until: null, reuse_of: null };
}

export function releaseRefusal(hold: VotingState): CountersignError | undefined {
  const status = statusOf(hold);
  return status === "approved" ? undefined : refuse("invalid_state", `Hold ${hold.id} is ${status}, not approved.`);
}

interface Obstacle<Hold> {
  sibling: Hold;
  /** The sibling's call will never run. */
  final: boolean;
  refusal: CountersignError;
}

/** What keeps a hold from being released, unless all its siblings are approved or released. */
export function obstacleAmong<Hold extends VotingState>(siblings: Hold[]): Obstacle<Hold> | undefined {
  const unready = siblings.filter((hold) => !["approved", "released"].includes(statusOf(hold)));
  const failed = unready.find((hold) => statusOf(hold) !== "pending");
  const sibling = failed ?? unready[0];
  if (!sibling) return undefined;
  const message = `This call cannot run without that of hold ${sibling.id}, which the model made with it and which is ${statusOf(sibling)}.`;
  return { sibling, final: failed !== undefined, refusal: refuse("invalid_state", message) };
}

/** An ACT that is held only because of its siblings needs no more than they do. */
function isCovered(hold: VotingState, today: Budgeted, standing: VotingState, liveKeys: ReadonlySet<string>): boolean {
  const heldWithOthers = today.verdict === "ACT" && hold.call.together === true;
  return isStanding(standing, liveKeys) && (heldWithOthers || covers(standing, today));
}

/** `today` is the call judged again. `standing` is the hold that `reuse_of` names. */
export function afterRelease(
  hold: VotingState,
  today: Budgeted,
  liveKeys: ReadonlySet<string>,
  standing?: VotingState,
): Transition {
  const refusal = releaseRefusal(hold);
  if (refusal) return { refusal };
  const because = inWords(today.reasons);
  // Rules that once judged this call without error may do so again, as when a faulty bundle is rolled back.
  const judgedBefore = !hold.call.reasons.some(isAdviceError);
  const doubts = today.doubts.filter((doubt) => !(judgedBefore && isAdviceError(doubt)));
  if (isBlocked({ ...today, doubts })) {
    return {
      change: { status: "blocked" },
      refusal: refuse("invalid_state", `Hold ${hold.id} is now blocked: ${because}`),
    };
  }
  if (today.doubts.some(isAdviceError)) {
    return { refusal: refuse("judgement_failed", `Hold ${hold.id} could not be judged again: ${because}`) };
  }
  const terms = hold.call.edit ? termsOfEdit(hold.call.edit.terms, today.terms) : termsOrDefault(today.terms);
  const covered = standing !== undefined && isCovered(hold, today, standing, liveKeys);
  const change = {
    terms,
    ...(hold.reuse_of && !covered && { reuse_of: null }),
    // The hold takes today's terms and reasons, and nobody agreed to reuse under others.
    ...(hold.votes.some(({ reuse }) => reuse) && !asksNoMore(hold, today) && withoutReuse(hold)),
  };
  if (newlyExceeds(hold.call.budgets, today.budgets)) {
    const message = `Hold ${hold.id} is pending again: it would now pass a budget, which its voters did not see.`;
    return { change: { ...change, status: "pending", votes: [] }, refusal: refuse("invalid_state", message) };
  }
  if (covered || meetsTerms({ ...hold, terms }, approvalsOf(hold.votes, liveKeys)))
    return { change: { ...change, status: "released" } };
  const lack = hold.reuse_of
    ? "no standing approval covers it"
    : "the votes from unrevoked keys no longer meet its terms";
  const message = `Hold ${hold.id} is pending again: ${lack}.`;
  return { change: { ...change, status: "pending" }, refusal: refuse("invalid_state", message) };
}
