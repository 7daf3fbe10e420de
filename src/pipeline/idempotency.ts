// `Idempotency-Key`: a request runs once, and its reply commits together with its effects.

import { setTimeout as delay } from "node:timers/promises";
import { and, eq, isNull } from "drizzle-orm";
import { GRANT_SECONDS } from "../approvals/grant.ts";
import { CountersignError } from "../base/errors.ts";
import { bodyDigest, digestOf } from "../base/json/canonical.ts";
import { BLANK_REPLY } from "../memory/replies.ts";
import { needsStore } from "../store/availability.ts";
import { type Clock, secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { storedReplies } from "../store/schema/idempotency.ts";
import { type ClaimResult, Claims } from "./claims.ts";
import type { PipelineReply, RequestContext, RequestScope } from "./context.ts";
import { profileChanged } from "./replays.ts";

const KEPT_SECONDS = 24 * 3600;
const RETRY_MS = 50;

export interface StoredReply {
  /** Null for a stream, which is never replayed. */
  reply: string | CountersignError | null;
  /** It lets calls run, so it replays only briefly. */
  releases: boolean;
  /** Stored in the reply's place while its calls are held. */
  draft?: string | undefined;
}

/** Answers a retry whose key has a draft. Several may run at once, since a hold is released only once. */
export type Resume = (draft: string, attempt: IdempotentAttempt) => Promise<PipelineReply>;

type Owner = Pick<typeof storedReplies.$inferInsert, "key" | "fingerprint" | "tenant" | "collection_id" | "user_id">;

/** What a reply holds that may be erased while its request runs. */
export interface Erasable {
  memory_ids: string[];
  /** Runs once the reply is stored under `key`, and before it can be replayed. */
  review(key: string): Promise<void>;
}

/** One run of a request that has a key. */
export class IdempotentAttempt {
  erasable: Erasable | undefined;
  /** Lets retries read what is stored, though this attempt has not ended. */
  unclaim: () => void = () => {};
  readonly #owner: Owner;
  readonly #clock: Clock;

  constructor(owner: Owner, clock: Clock) {
    this.#owner = owner;
    this.#clock = clock;
  }

  /** Commit it with the request's effects. Its primary key lets only one attempt do so. */
  row(stored: StoredReply): Row {
    const memory_ids = this.erasable?.memory_ids.length ? this.erasable.memory_ids : null;
    const now = this.#clock.now();
    const expires_at = secondsAfter(now, KEPT_SECONDS);
    return row(storedReplies, { memory_ids, expires_at, ...this.#owner, ...columnsOf(stored, now) });
  }

  /** Replaces a draft, unless it has been erased. */
  async replace(db: Db, stored: StoredReply): Promise<void> {
    const { key, provisional, error_code } = storedReplies;
    await db
      .update(storedReplies)
      .set(columnsOf(stored, this.#clock.now()))
      .where(and(eq(key, this.#owner.key), eq(provisional, true), isNull(error_code)));
  }

  /** Throws if another attempt has replaced the draft with a reply. */
  async checkUnanswered(db: Db): Promise<void> {
    const { key, provisional } = storedReplies;
    const [found] = await db.select({ provisional }).from(storedReplies).where(eq(key, this.#owner.key));
    if (found?.provisional !== false) return;
    const message = "Another request with this Idempotency-Key received the call. A retry replays its reply.";
    throw new CountersignError("idempotency_in_flight", message);
  }
}

function columnsOf(
  { reply, releases, draft }: StoredReply,
  now: Date,
): { reply: string | null; error_code: string | null; provisional: boolean; replay_until: Date } {
  const replay_until = secondsAfter(now, releases ? GRANT_SECONDS : KEPT_SECONDS);
  const provisional = draft !== undefined;
  const kept = draft ?? reply;
  if (kept instanceof CountersignError)
    return { reply: kept.message, error_code: kept.code, provisional, replay_until };
  return { reply: kept, error_code: null, provisional, replay_until };
}

/** Gives an earlier answer again, marked as a replay. */
export function replayed(reply: string | CountersignError): PipelineReply {
  if (typeof reply === "string") return { text: reply, replayed: true };
  throw new CountersignError(reply.code, reply.message, { headers: { "x-idempotent-replay": "true" } });
}

/** Throws if the key cannot be used again. */
function storedReplyOf(found: ClaimResult, fingerprint: string): string | CountersignError {
  if (found.fingerprint === BLANK_REPLY.fingerprint)
    throw new CountersignError(BLANK_REPLY.error_code, BLANK_REPLY.reply);
  if (found.fingerprint !== fingerprint) {
    throw new CountersignError("idempotency_mismatch", "This Idempotency-Key was used with another body.");
  }
  if (found.reply === null) {
    throw new CountersignError(
      "idempotency_spent",
      "This Idempotency-Key was used for a stream, which is never replayed.",
    );
  }
  if (!found.replayable) {
    throw new CountersignError("idempotency_spent", "This Idempotency-Key released a call over five minutes ago.");
  }
  return found.error_code === null ? found.reply : new CountersignError(found.error_code, found.reply);
}

const inFlight = (): CountersignError =>
  new CountersignError("idempotency_in_flight", "A request with this Idempotency-Key is still running.");

export class Idempotency {
  readonly #claims: Claims;
  readonly #clock: Clock;
  /** Keys that this process is looking up, and then those that it holds. */
  readonly #asking = new Map<string, Promise<ClaimResult>>();
  readonly #held = new Set<string>();

  constructor(db: Db, clock: Clock) {
    this.#clock = clock;
    this.#claims = new Claims(db);
  }

  /** Runs `work`, unless the request's key has a stored reply. */
  async once(
    { caller, path, body, idempotencyKey, reserve }: RequestContext,
    scope: Partial<RequestScope>,
    work: (attempt: IdempotentAttempt | undefined) => Promise<string>,
    resume?: Resume,
    unlessAway = needsStore,
  ): Promise<PipelineReply> {
    if (idempotencyKey === undefined) return { text: await work(undefined), replayed: false };
    const key = digestOf(JSON.stringify([caller.key_id, path, idempotencyKey]));
    const fingerprint = bodyDigest(body ?? null);
    if (this.#held.has(key)) throw inFlight();
    let found = await unlessAway(
      () => this.#lookUp(key),
      () => undefined,
    );
    if (!found) return { text: await work(undefined), replayed: false };
    if (found.long_bytes) {
      reserve(found.long_bytes);
      found = await this.#claims.withReply(key, caller.tenant, found);
      if (!found) throw inFlight();
    }
    const attempt = new IdempotentAttempt({ ...scope, key, fingerprint, tenant: caller.tenant }, this.#clock);
    if (found.fingerprint !== null) {
      const stored = storedReplyOf(found, fingerprint);
      if (!found.provisional || typeof stored !== "string") return replayed(stored);
      if (!resume) throw profileChanged();
      return resume(stored, attempt);
    }
    // Of the requests that shared one look-up, the first takes the claim.
    if (!found.claimed || this.#held.has(key)) throw inFlight();
    found.claimed = false;
    this.#held.add(key);
    attempt.unclaim = () => {
      attempt.unclaim = () => {};
      this.#held.delete(key);
      // A replay waits for the claim to be freed. If this fails, the lease runs out.
      Promise.resolve(attempt.erasable?.review(key))
        .then(() => this.#claims.free(key))
        .catch(() => {});
    };
    try {
      return { text: await work(attempt), replayed: false };
    } finally {
      attempt.unclaim();
    }
  }

  renew(): Promise<void> {
    return this.#claims.renew([...this.#held]);
  }

  #lookUp(key: string): Promise<ClaimResult> {
    const asking = this.#asking.get(key) ?? this.#claim(key).finally(() => this.#asking.delete(key));
    this.#asking.set(key, asking);
    return asking;
  }

  /** A lease that is renewed belongs to a live request. One that is not belongs to a dead one, and is waited out. */
  async #claim(key: string): Promise<ClaimResult> {
    for (let seen: string | null = null; ; await delay(RETRY_MS)) {
      const found = await this.#claims.claim(key);
      if (found.claimed || (found.fingerprint !== null && found.lease === null)) return found;
      if (seen !== null && found.lease !== null && found.lease !== seen) throw inFlight();
      seen = found.lease;
    }
  }
}
