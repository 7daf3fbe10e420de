// Decides which existing hold, if any, answers a withheld call. An approval or a denial belongs to one conversation.

import type { Term } from "../base/conditions.ts";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";
import { joinRuns, runsOf } from "../base/json/frozen.ts";
import type { Reason, Verdict } from "../base/verdict.ts";
import { isAdviceError } from "../judge/doubts.ts";
import type { Judgement } from "../judge/judgement.ts";
import { isLive, type Status } from "./state-machine.ts";
import { termsOrDefault } from "./terms.ts";

const HOLD_ID = /rcpt_[0-9a-f]{32}/g;
/** Bounds the look-up that one request can cause. */
const MAX_NAMED_HOLDS = 200;

/** Stands first among the reasons of an ACT that is held only because of the calls beside it. */
export const WITH_OTHERS: Reason = {
  code: "held_with_choice",
  message: "the model made it together with a call that is not ACT",
};

/** Where a call comes from. No protocol's fields are known here: values are only compared. */
export interface CallSource {
  /** The tenant, the principal and whatever else tells one caller from another. */
  scope: unknown;
  /** What the request says of its end user, session or agent, by name. */
  identifiers: Record<string, unknown>;
  /** JSON items, oldest first. */
  conversation: readonly unknown[];
}

/** What a run of a conversation's items adds to its keys. */
interface HashedRun {
  /** The digest of all that comes before the run. */
  before: string;
  /** Of the conversation up to each item. */
  digests: string[];
  holdIds: string[];
}

/** For each run that requests share, how it was last hashed. So a turn hashes only its new items. */
const lastHashed = new WeakMap<readonly unknown[], HashedRun>();

function hashRun(run: readonly unknown[], before: string): HashedRun {
  const known = lastHashed.get(run);
  if (known?.before === before) return known;
  const items = run.map(canonicalJson);
  const digests: string[] = [];
  for (const item of items) digests.push(digestOf((digests.at(-1) ?? before) + item));
  const hashed = { before, digests, holdIds: items.flatMap((item) => item.match(HOLD_ID) ?? []) };
  if (Object.isFrozen(run)) lastHashed.set(run, hashed);
  return hashed;
}

/** Digests of a conversation and of each of its beginnings. */
export class ConversationKeys {
  /** The ids of the holds that the conversation names. */
  readonly named: ReadonlySet<string>;
  readonly length: number;
  /** By number of items. */
  readonly #digests: string[];

  /** Undefined for an empty conversation with no identifier, which could be anyone's. */
  static of({ scope, identifiers, conversation }: CallSource): ConversationKeys | undefined {
    const sent = Object.entries(identifiers).filter(([, value]) => (value ?? "") !== "");
    if (sent.length === 0 && conversation.length === 0) return undefined;
    return new ConversationKeys([scope, Object.fromEntries(sent)], conversation);
  }

  private constructor(owner: unknown, conversation: readonly unknown[]) {
    const first = digestOf(canonicalJson(owner));
    const runs: HashedRun[] = [];
    for (const run of runsOf(conversation)) runs.push(hashRun(run, runs.at(-1)?.digests.at(-1) ?? first));
    this.#digests = joinRuns([[first], ...runs.map(({ digests }) => digests)]);
    this.length = conversation.length;
    this.named = new Set(runs.flatMap(({ holdIds }) => holdIds).slice(-MAX_NAMED_HOLDS));
  }

  /** The key of a hold that was opened for this call when the conversation had `length` items. */
  joinKey(callDigest: string, length: number = this.length): string | undefined {
    const digest = this.#digests[length];
    return digest && digestOf(digest + callDigest);
  }
}

/** What a hold keeps beside its join key. */
export interface JoinBasis {
  /** The number of items in its conversation. */
  length: number;
  /** A digest of what else was judged: the tool's schema, the other calls of its choice, and the like. */
  context: string;
}

/** A hold that is live or denied, and not past its expiry. */
export interface CandidateHold {
  id: string;
  status: Status;
  /** Shared by the holds of one choice. */
  group: string;
  join_key: string;
  join_basis: JoinBasis;
  verdict: Verdict;
  reasons: Reason[];
  terms: Term[];
  reuse_of?: string | null;
}

export interface JoiningCall {
  judgement: Pick<Judgement, "id" | "call_digest" | "verdict" | "reasons" | "terms" | "doubts">;
  /** As in `JoinBasis`. */
  context: string;
  /** Whether a standing approval covers it. */
  covered?: boolean;
}

/** The same call, in the hold's own conversation or in one that goes on from it and names the hold. */
export function isSameCall(
  keys: ConversationKeys,
  digest: string,
  hold: Pick<CandidateHold, "id" | "join_key" | "join_basis">,
): boolean {
  const { length } = hold.join_basis;
  // Every conversation goes on from an empty one, so that proves nothing.
  const related = length === keys.length || (length > 0 && keys.named.has(hold.id));
  return related && keys.joinKey(digest, length) === hold.join_key;
}

/** What an approver is asked. A hold keeps its first expiry, so lifetimes are left out. */
function questionOf({ verdict, reasons, terms }: Pick<CandidateHold, "verdict" | "reasons" | "terms">): string {
  const own = reasons.filter(({ code }) => code !== WITH_OTHERS.code);
  const demands = termsOrDefault(terms).map((term) => ({ ...term, ttl_seconds: undefined }));
  return canonicalJson([verdict, own.map(canonicalJson).sort(), demands.map(canonicalJson).sort()]);
}

/** Release judges the hold's own request again, not the one that joined it, so the rules must have judged this one. */
function canJoin(keys: ConversationKeys, call: JoiningCall, hold: CandidateHold): boolean {
  return (
    isLive(hold.status) &&
    call.context === hold.join_basis.context &&
    !call.judgement.doubts.some(isAdviceError) &&
    isSameCall(keys, call.judgement.call_digest, hold) &&
    questionOf(call.judgement) === questionOf(hold)
  );
}

type Pairs<Hold> = [judgementId: string, hold: Hold][];

function pairs<Hold>(calls: JoiningCall[], find: (call: JoiningCall) => Hold | undefined): Pairs<Hold> {
  return calls.flatMap((call): Pairs<Hold> => {
    const hold = find(call);
    return hold ? [[call.judgement.id, hold]] : [];
  });
}

/** The calls of a choice join the holds of one earlier choice, all of them or none. */
function liveHoldsFor<Hold extends CandidateHold>(
  keys: ConversationKeys,
  calls: JoiningCall[],
  holds: Hold[],
): Pairs<Hold> {
  const whole = [...new Set(holds.map(({ group }) => group))]
    .map((group) => pairs(calls, (call) => holds.find((hold) => hold.group === group && canJoin(keys, call, hold))))
    .filter((found) => found.length === calls.length);
  return whole.find((found) => found.every(([, { status }]) => status === "approved")) ?? whole[0] ?? [];
}

/**
 * The hold that answers each call, by the id of its judgement. A denial comes before any approval. Live holds are
 * shared only if `sharesLive`.
 */
export function matchHolds<Hold extends CandidateHold>(
  keys: ConversationKeys,
  choices: JoiningCall[][],
  candidates: Hold[],
  sharesLive: boolean,
): Map<string, Hold> {
  const matched = new Map<string, Hold>();
  const denials = candidates.filter(({ status }) => status === "denied");
  for (const calls of choices) {
    let found = pairs(calls, (call) => denials.find((hold) => isSameCall(keys, call.judgement.call_digest, hold)));
    if (found.length === 0 && sharesLive) {
      // One approval releases one call, even to a request that has the same choice twice.
      const taken = new Set(matched.values());
      // Calls that can leave on standing approvals wait for no vote, and race no other request for a covered hold.
      const covered = calls.every((call) => call.covered);
      const isOfUse = (hold: Hold): boolean => !covered || (hold.status === "approved" && !hold.reuse_of);
      const free = candidates.filter((hold) => !taken.has(hold) && isOfUse(hold));
      found = liveHoldsFor(keys, calls, free);
    }
    for (const [id, hold] of found) matched.set(id, hold);
  }
  return matched;
}
