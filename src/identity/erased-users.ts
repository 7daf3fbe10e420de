// When end users were erased. Their receipts and holds outlast that, and what is made from those must not name them.

import { and, gte, inArray, sql } from "drizzle-orm";
import { digestOf } from "../base/json/canonical.ts";
import type { Database, Db } from "../store/database.ts";
import { erasedUsers } from "../store/schema/identity.ts";
import { exclusively } from "../store/sql.ts";
import { daysAgo, sweep } from "../store/sweep.ts";

/** Stands where an erased end user was named. No end user can have this name. */
export const NOBODY = "";

interface User {
  tenant: string;
  user_id: string;
  /** Without it, in every collection. */
  collection_id?: string | undefined;
}

const digestFor = ({ tenant, user_id }: User, collection_id?: string): string =>
  digestOf(JSON.stringify([tenant, user_id, collection_id ?? null]));

/** Call it before erasing. Whoever was told by `erasedSince` that the user is there has then committed. */
export function recordErasure(database: Database, user: User): Promise<void> {
  return database.transaction(async (tx) => {
    await exclusively(tx, digestFor(user));
    await tx
      .insert(erasedUsers)
      .values({ digest: digestFor(user, user.collection_id), erased_at: sql`clock_timestamp()` })
      .onConflictDoUpdate({
        target: erasedUsers.digest,
        set: { erased_at: sql`greatest(excluded.erased_at, ${erasedUsers.erased_at})` },
      });
  });
}

/** `time` is by the database's clock. The answer holds until the transaction ends. */
export async function erasedSince(tx: Db, user: User, time: Date): Promise<boolean> {
  await exclusively(tx, digestFor(user));
  const digests = [digestFor(user), digestFor(user, user.collection_id)];
  return (
    (await tx.$count(erasedUsers, and(inArray(erasedUsers.digest, digests), gte(erasedUsers.erased_at, time)))) > 0
  );
}

/** A record goes once no receipt can name its user. The day is for requests that were running at the time. */
export function sweepErasedUsers(db: Db): Promise<boolean> {
  const unneeded = sql`erased_at < ${daysAgo(1)} and not exists (
    select from ledger where details is not null and created_at < erased_at + interval '1 day')`;
  return sweep(db, erasedUsers, unneeded);
}
