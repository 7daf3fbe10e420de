// Finds the live holds that withheld calls join. Requests that arrive together share the transaction.

import { and, eq, isNull, not } from "drizzle-orm";
import { canonicalJson, digestOf } from "../json/canonical.ts";
import { isAdviceError } from "../judge/doubts.ts";
import type { Judgement } from "../judge/judgement.ts";
import type { Term } from "../policy/ruling.ts";
import { type Ledger, MAX_BATCH_TEXT, type Writes } from "../receipts/ledger.ts";
import { anyOf } from "../store/any.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { exclusively } from "../store/exclusive.ts";
import { asStoreError, isRefusal } from "../store/failure.ts";
import { holds } from "../store/schema/approvals.ts";
import type { Case } from "./case.ts";
import type { HoldState, Opening, Withheld } from "./open.ts";
import { isLapsed } from "./rows.ts";
import { termsOrDefault } from "./terms.ts";

export interface Joining {
  opening: Opening;
  calls: Withheld[];
  /** Adds the request's writes, given the hold that each call joins by the id of its judgement. It may run twice. */
  gather(writes: Writes, joined: Map<string, HoldState>): void;
}

type Live = HoldState & { join_key: string | null; terms: unknown };

export function joinKey(
  { caller, request }: Pick<Case, "caller" | "request">,
  agent: string | undefined,
  judgement: Judgement,
): string {
  const scope = [request.collection_id, request.user_id, agent ?? null];
  return digestOf(canonicalJson([caller.tenant, caller.principal, scope, judgement.call_digest]));
}

const demandsOf = (terms: Term[]): string =>
  canonicalJson(termsOrDefault(terms).map((term) => ({ ...term, ttl_seconds: undefined })));

/**
 * Release judges the hold's own request again, not the one that joined it. So a call joins only if the rules could
 * judge it, and asked no other terms than the hold has now.
 */
function canJoin({ judgement, join_key }: Withheld, hold: Live): boolean {
  if (hold.join_key !== join_key || judgement.doubts.some(isAdviceError)) return false;
  return demandsOf(hold.terms as Term[]) === demandsOf(judgement.terms);
}

const keysOf = ({ calls }: Joining): string[] => calls.flatMap(({ join_key }) => join_key ?? []);

/** Approved holds come first. Until the transaction ends, no other replica opens a hold for these principals. */
async function liveHolds(tx: Db, requests: Joining[]): Promise<Live[]> {
  const callers = requests.map(({ opening }) => opening.case.caller);
  await exclusively(tx, ...callers.map(({ tenant, principal }) => JSON.stringify(["join", tenant, principal])));
  const { id, status, expires_at, join_key, terms } = holds;
  const live = await tx
    .select({ id, status, expires_at, join_key, terms })
    .from(holds)
    .where(and(anyOf(holds.join_key, requests.flatMap(keysOf)), isNull(holds.finished_at), not(isLapsed)))
    .orderBy(holds.status, holds.id);
  return live as Live[];
}

/** Takes the holds that it joins out of `live`. */
async function join(tx: Db, { opening, calls }: Joining, live: Live[]): Promise<Map<string, HoldState>> {
  const joined = new Map<string, HoldState>();
  for (const call of calls) {
    const at = live.findIndex((hold) => canJoin(call, hold));
    if (at !== -1) joined.set(call.judgement.id, live.splice(at, 1)[0] as Live);
  }
  if (joined.size > 0 && opening.waiting_until) {
    const ids = Array.from(joined.values(), ({ id }) => id);
    await tx
      .update(holds)
      .set({ waiting_until: opening.waiting_until })
      .where(and(eq(holds.tenant, opening.case.caller.tenant), anyOf(holds.id, ids)));
  }
  return joined;
}

/** A request with the same call as an earlier one must see that one's hold, so it waits for the next transaction. */
function sharing(requests: Joining[]): Set<Joining> {
  const taken = new Set<Joining>();
  const seen = new Set<string>();
  let size = 0;
  for (const request of requests) {
    const keys = keysOf(request);
    if (size > MAX_BATCH_TEXT || keys.some((key) => seen.has(key))) continue;
    taken.add(request);
    for (const key of keys) seen.add(key);
    size += request.opening.conversation.length;
    for (const { judgement } of request.calls) size += judgement.input?.length ?? 0;
  }
  return taken;
}

export class Joins {
  readonly #ledger: Ledger;
  /** Answers whether the request was committed. */
  readonly #offer: (request: Joining) => Promise<boolean>;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#offer = batched(async (requests: Joining[]) => {
      const taken = sharing(requests);
      await this.#transact([...taken]);
      return requests.map((request) => taken.has(request));
    });
  }

  /** Resolves once the request's writes are durable. */
  commit(request: Joining): Promise<void> {
    return this.#ledger.counting(() => this.#commit(request));
  }

  async #commit(request: Joining): Promise<void> {
    try {
      while (!(await this.#offer(request)));
    } catch (error) {
      if (asStoreError(error) && !isRefusal(error)) throw error;
      // Nothing was committed, and the fault may have been another request's.
      await this.#transact([request]);
    }
  }

  #transact(requests: Joining[]): Promise<void> {
    const work = async (tx: Db, writes: Writes): Promise<void> => {
      const live = await liveHolds(tx, requests);
      for (const request of requests) request.gather(writes, await join(tx, request, live));
    };
    return this.#ledger.transact(work, { counted: true });
  }
}
