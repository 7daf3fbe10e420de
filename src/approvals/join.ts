// Finds the holds that answer withheld calls. Requests that arrive together share the transaction.

import { and, isNotNull, not, or, sql } from "drizzle-orm";
import { type Ledger, MAX_BATCH_TEXT, type Writes } from "../receipts/ledger.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { asStoreError, isRefusal } from "../store/failure.ts";
import { holds } from "../store/schema/approvals.ts";
import { anyOf, exclusively } from "../store/sql.ts";
import { sweep } from "../store/sweep.ts";
import {
  type CandidateHold,
  type ConversationKeys,
  isSameCall,
  type JoinBasis,
  type JoiningCall,
  matchHolds,
} from "./matching.ts";
import { type HoldState, type NewHolds, statesOf, type Withheld } from "./open.ts";
import { choiceIdOf, isLapsed, lockHolds, selectHolds } from "./rows.ts";
import { isLive } from "./state-machine.ts";
import { markWaiting } from "./waiters.ts";

export interface JoinRequest {
  newHolds: NewHolds;
  calls: Withheld[];
  /** Adds the request's writes, given the hold that answers each call by the id of its judgement. It may run twice. */
  gather(writes: Writes, joined: Map<string, HoldState>): void;
}

type Found = CandidateHold & { state: HoldState };

const keysOf = ({ calls }: JoinRequest): string[] => calls.flatMap(({ join }) => join?.key ?? []);

/** Oldest first. Until the transaction ends, no other replica opens a hold for these principals. */
async function candidatesFor(tx: Db, requests: JoinRequest[]): Promise<Found[]> {
  const callers = requests.map(({ newHolds }) => newHolds.snapshot.caller);
  await exclusively(tx, ...callers.map(({ tenant, principal }) => JSON.stringify(["join", tenant, principal])));
  return findCandidates(tx, {
    tenants: [...new Set(callers.map(({ tenant }) => tenant))],
    keys: requests.flatMap(keysOf),
    ids: requests.flatMap(({ newHolds }) => [...(newHolds.keys?.named ?? [])]),
    digests: requests.flatMap(({ calls }) => calls.map(({ judgement }) => judgement.call_digest)),
  });
}

/** The holds, live or denied, that this conversation already has for calls with these digests. */
export async function holdsOfCalls(
  db: Db,
  tenant: string,
  conversation: ConversationKeys,
  digests: string[],
): Promise<CandidateHold[]> {
  const keys = digests.flatMap((digest) => conversation.joinKey(digest) ?? []);
  const found = await findCandidates(db, { tenants: [tenant], keys, ids: [...conversation.named], digests });
  return found.filter(
    (hold) =>
      (isLive(hold.status) || hold.status === "denied") &&
      digests.some((digest) => isSameCall(conversation, digest, hold)),
  );
}

/** Those with one of the join `keys`, and those among `ids` that have one of the `digests`. */
async function findCandidates(
  tx: Db,
  { tenants, keys, ids, digests }: Record<"tenants" | "keys" | "ids" | "digests", string[]>,
): Promise<Found[]> {
  const keyed = anyOf(holds.join_key, keys);
  const named = and(anyOf(holds.tenant, tenants), anyOf(holds.id, ids), anyOf(holds.call_digest, digests));
  const which = and(ids.length > 0 ? or(keyed, named) : keyed, isNotNull(holds.join_basis), not(isLapsed));
  const found = await selectHolds(tx, which);
  const states = await statesOf(tx, found);
  // A request repeats the call that the model made, so it is compared with that and answered with any edit of it.
  return found.map((hold, at) => ({
    ...hold,
    status: (states[at] as HoldState).status,
    join_key: hold.join_key as string,
    join_basis: hold.join_basis as JoinBasis,
    group: choiceIdOf(hold),
    reasons: hold.call.reasons,
    state: states[at] as HoldState,
  }));
}

function join({ newHolds, calls }: JoinRequest, candidates: Found[]): Map<string, HoldState> {
  if (!newHolds.keys) return new Map();
  const choices: JoiningCall[][] = [];
  for (const { choice, judgement, join, reuse_of } of calls) {
    choices[choice] ??= [];
    if (join) choices[choice].push({ judgement, context: join.basis.context, covered: reuse_of !== undefined });
  }
  const matched = matchHolds(newHolds.keys, Object.values(choices), candidates, newHolds.together);
  return new Map(Array.from(matched, ([id, { state }]) => [id, state]));
}

/** Shows approvers which of the joined holds a request now waits on. */
async function markWaiters(tx: Db, answers: Map<JoinRequest, Map<string, HoldState>>): Promise<void> {
  const marks = [...answers].flatMap(([{ newHolds }, joined]) => {
    const [{ waiter, snapshot }, found] = [newHolds, [...joined.values()]];
    if (!waiter || found.length === 0 || !found.every(({ status }) => isLive(status))) return [];
    return { tenant: snapshot.caller.tenant, ids: found.map(({ id }) => id), waiter };
  });
  if (marks.length > 1) {
    // Locks that are taken in the order of the requests could deadlock with the expiry of several holds.
    const [tenants, all] = [marks.map(({ tenant }) => tenant), marks.flatMap(({ ids }) => ids)];
    await lockHolds(tx, and(anyOf(holds.tenant, tenants), anyOf(holds.id, all)));
  }
  for (const { tenant, ids, waiter } of marks) await markWaiting(tx, tenant, ids, waiter);
}

/**
 * A join key could confirm a guess at its conversation, so it goes when its hold or that hold's latest edit ends, or
 * when a denied one would have expired. Answers whether more may remain.
 */
export function eraseJoinKeys(db: Db): Promise<boolean> {
  const unused = sql`finished_at is not null and join_key is not null and not exists (
    select from holds latest where (latest.tenant, latest.id) = (holds.tenant, coalesce(holds.superseded_by, holds.id))
      and (latest.finished_at is null or (latest.status = 'denied' and latest.expires_at > now())))`;
  return sweep(db, holds, unused, sql`join_key = null, join_basis = null`);
}

/** A request with the same call as an earlier one must see that one's hold, so it waits for the next transaction. */
function nextBatch(requests: JoinRequest[]): Set<JoinRequest> {
  const taken = new Set<JoinRequest>();
  const seen = new Set<string>();
  let size = 0;
  for (const request of requests) {
    const keys = keysOf(request);
    if (size > MAX_BATCH_TEXT || keys.some((key) => seen.has(key))) continue;
    taken.add(request);
    for (const key of keys) seen.add(key);
    size += request.newHolds.conversation.length;
    for (const { judgement } of request.calls) size += judgement.input?.length ?? 0;
  }
  return taken;
}

/** Adds the writes of requests that have no call in common. */
export async function joinHolds(tx: Db, writes: Writes, requests: JoinRequest[]): Promise<void> {
  const candidates = await candidatesFor(tx, requests);
  const answers = new Map(requests.map((request) => [request, join(request, candidates)]));
  await markWaiters(tx, answers);
  for (const [request, joined] of answers) request.gather(writes, joined);
}

export class HoldDeduplicator {
  readonly #ledger: Ledger;
  /** Answers whether the request was committed. */
  readonly #offer: (request: JoinRequest) => Promise<boolean>;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#offer = batched(async (requests: JoinRequest[]) => {
      const taken = nextBatch(requests);
      await this.#transact([...taken]);
      return requests.map((request) => taken.has(request));
    });
  }

  /** Resolves once the request's writes are durable. */
  commit(request: JoinRequest): Promise<void> {
    return this.#ledger.counting(() => this.#commit(request));
  }

  async #commit(request: JoinRequest): Promise<void> {
    try {
      while (!(await this.#offer(request)));
    } catch (error) {
      if (asStoreError(error) && !isRefusal(error)) throw error;
      // Nothing was committed, and the fault may have been another request's.
      await this.#transact([request]);
    }
  }

  #transact(requests: JoinRequest[]): Promise<void> {
    return this.#ledger.transactIn("joins", (tx, writes) => joinHolds(tx, writes, requests), { counted: true });
  }
}
