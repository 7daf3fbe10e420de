// Claims on idempotency keys, shared by all replicas. A claim is a short lease, so a crash frees its key.

import { sql } from "drizzle-orm";
import type { ErrorCode } from "../base/errors.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { readInTurn, SMALL_READ_BYTES } from "../store/page.ts";

export const RENEW_SECONDS = 0.5;
const LEASE = sql.raw("clock_timestamp() + interval '2.5 seconds'");
// A claim means nothing after a crash of the database, so it need not wait for the disk.
const UNSYNCED = sql.raw("set_config('synchronous_commit', 'off', true) is not null");

export type ClaimResult = {
  claimed: boolean;
  /** The end of another attempt's live lease. It changes each time that the lease is renewed. */
  lease: string | null;
  /** Set when a reply is stored. */
  fingerprint: string | null;
  reply: string | null;
  /** Set in the place of a long reply, which `withReply` reads. */
  long_bytes?: number | null;
  error_code: ErrorCode | null;
  provisional: boolean | null;
  replayable: boolean | null;
};

export class Claims {
  readonly #db: Db;
  /** A key must not be claimed twice at once by one process. */
  readonly claim: (key: string) => Promise<ClaimResult>;
  readonly free: (key: string) => Promise<unknown>;

  constructor(db: Db) {
    this.#db = db;
    this.claim = batched(async (keys: string[]) => {
      const { rows } = await db.execute<ClaimResult>(sql`
        with wanted as (select * from unnest(${sql.param(keys)}::text[]) with ordinality as given (key, position)),
        erased as (delete from stored_replies where key = any(${sql.param(keys)}::text[]) and expires_at <= now()),
        found as (select position, wanted.key, stored.fingerprint, stored.reply, stored.error_code,
            stored.provisional, stored.replay_until
          from wanted left join lateral (
            select * from stored_replies where key = wanted.key and expires_at > now() limit 1
          ) as stored on true),
        claimed as (
          insert into idempotency_claims select key, ${LEASE} from found where fingerprint is null and ${UNSYNCED} order by key
          on conflict (key) do update set lease_until = excluded.lease_until where idempotency_claims.lease_until < now()
          returning key)
        select found.key in (select key from claimed) as claimed, fingerprint, error_code, provisional,
          case when octet_length(reply) <= ${SMALL_READ_BYTES} then reply end as reply,
          case when octet_length(reply) > ${SMALL_READ_BYTES} then octet_length(reply) end as long_bytes,
          replay_until > now() as replayable,
          (select lease_until::text from idempotency_claims where key = found.key and lease_until >= now()) as lease
        from found order by position`);
      return rows;
    });
    this.free = batched(async (keys: string[]) => {
      await db.execute(sql`delete from idempotency_claims where key in (${lockable(keys)}) and ${UNSYNCED}`);
      return keys;
    });
  }

  /** Undefined if the reply has expired meanwhile. */
  async withReply(key: string, tenant: string, found: ClaimResult): Promise<ClaimResult | undefined> {
    const { rows } = await readInTurn(this.#db, tenant, found.long_bytes ?? 0, () =>
      this.#db.execute<Partial<ClaimResult>>(sql`
        select fingerprint, reply, error_code, provisional, replay_until > now() as replayable
        from stored_replies where key = ${key}`),
    );
    return rows[0] && { ...found, ...rows[0] };
  }

  async renew(keys: string[]): Promise<void> {
    if (keys.length === 0) return;
    await this.#db.execute(
      sql`update idempotency_claims set lease_until = ${LEASE} where key in (${lockable(keys)}) and ${UNSYNCED}`,
    );
  }
}

/** Locks in key order, as a claim does, so that two batches never deadlock. */
function lockable(keys: string[]): ReturnType<typeof sql> {
  return sql`select key from idempotency_claims where key = any(${sql.param(keys)}::text[]) order by key for update`;
}
