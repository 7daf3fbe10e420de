// The state machine of a hold:
//
//   pending ⇄ approved → released
//   pending | approved → denied | expired | blocked

import { CountersignError, type ErrorCode } from "../base/errors.ts";
import { samePerson } from "../identity/caller.ts";
import { type Budgeted, newlyExceeds } from "../judge/budgets/usage.ts";
import { isBlocked } from "../judge/disposition.ts";
import { isAdviceError } from "../judge/doubts.ts";
import { ineligibility, meetsTerms, type Requirement, termsOrDefault, type Voter } from "./terms.ts";

export const STATUSES = ["pending", "approved", "released", "denied", "expired", "blocked"] as const;
export type Status = (typeof STATUSES)[number];

export const isLive = (status: Status): boolean => status === "pending" || status === "approved";

export interface Vote extends Voter {
  key_id: string;
  decision: "approve" | "deny";
  comment: string | null;
  at: string;
}

export interface VotingState extends Requirement {
  id: string;
  status: Status;
  call_digest: string;
  call: Pick<Budgeted, "reasons" | "budgets">;
  votes: Vote[];
  /** Past its expiry, by the database's clock. */
  lapsed: boolean;
}

export type HoldChange = Pick<VotingState, "status"> & Partial<Pick<VotingState, "votes" | "terms">>;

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

export function afterVote(
  hold: VotingState,
  vote: Vote,
  callDigest: string,
  liveKeys: ReadonlySet<string>,
): Transition {
  const reason = ineligibility(hold, vote);
  if (reason !== undefined) return { refusal: refuse("vote_not_allowed", reason) };
  if (callDigest !== hold.call_digest) {
    return { refusal: refuse("digest_mismatch", "call_digest is not that of the held call. Read the hold again.") };
  }
  const status = statusOf(hold);
  if (!isLive(status))
    return { refusal: refuse("invalid_state", `Hold ${hold.id} is ${status}, so it takes no vote.`) };

  const votes = [...hold.votes.filter(({ principal }) => !samePerson(principal, vote.principal)), vote];
  if (vote.decision === "deny") return { change: { status: "denied", votes } };
  return { change: { status: meetsTerms(hold, approvalsOf(votes, liveKeys)) ? "approved" : "pending", votes } };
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

/** `today` is the call judged again. */
export function afterRelease(hold: VotingState, today: Budgeted, liveKeys: ReadonlySet<string>): Transition {
  const refusal = releaseRefusal(hold);
  if (refusal) return { refusal };
  const because = today.reasons.map(({ message }) => message).join("; ");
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
  const terms = termsOrDefault(today.terms);
  if (newlyExceeds(hold.call.budgets, today.budgets)) {
    const message = `Hold ${hold.id} is pending again: it would now pass a budget, which its voters did not see.`;
    return { change: { status: "pending", terms, votes: [] }, refusal: refuse("invalid_state", message) };
  }
  if (meetsTerms({ ...hold, terms }, approvalsOf(hold.votes, liveKeys)))
    return { change: { status: "released", terms } };
  const message = `Hold ${hold.id} is pending again: the votes from unrevoked keys no longer meet its terms.`;
  return { change: { status: "pending", terms }, refusal: refuse("invalid_state", message) };
}
