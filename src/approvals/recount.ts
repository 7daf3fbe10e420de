// Counts the votes of live holds again once keys are revoked, so that approvers learn of those that need a new one.
// Releases do not rely on it: they read the keys themselves.

import { and, eq, inArray, isNull, or, sql } from "drizzle-orm";
import type { Ledger } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import { holds } from "../store/schema/approvals.ts";
import type { HoldNotifier } from "./notifier.ts";
import { changeHold, liveVoterKeys, lockHolds, selectHolds, watchedIds, withIds } from "./rows.ts";
import { afterRevocation } from "./state-machine.ts";

/** Each row has its call, which may be large. */
const BATCH = 20;

/** Call it after the revocation commits: a vote locks its hold before its keys, so the reverse order could deadlock. */
export async function recountVotes(
  { db, ledger, notifier }: { db: Db; ledger: Ledger; notifier: HoldNotifier },
  tenant: string,
  keyIds: string[],
): Promise<void> {
  const ofTenant = eq(holds.tenant, tenant);
  const hasVote = sql`${holds.votes} like any(${sql.param(keyIds.map((id) => `%"${id}"%`))}::text[])`;
  const standing = db
    .select({ id: holds.id })
    .from(holds)
    .where(and(ofTenant, sql`${holds.standing_until} is not null`, hasVote));
  const affected = await db
    .select({ id: holds.id })
    .from(holds)
    .where(and(ofTenant, isNull(holds.finished_at), or(hasVote, inArray(holds.reuse_of, standing))));
  const ids = affected.map(({ id }) => id);
  for (let at = 0; at < ids.length; at += BATCH) {
    const batch = withIds(tenant, ids.slice(at, at + BATCH));
    const read = await ledger.transact(async (tx, writes) => {
      await lockHolds(tx, batch);
      const held = await selectHolds(tx, batch);
      const coverIds = held.flatMap(({ reuse_of }) => reuse_of ?? []);
      const covers = await selectHolds(tx, withIds(tenant, coverIds));
      const keys = await liveVoterKeys(tx, [...held, ...covers]);
      for (const hold of held) {
        const cover = covers.find(({ id }) => id === hold.reuse_of);
        const change = afterRevocation(hold, keys, cover);
        if (change) await changeHold(tx, writes, hold, change);
      }
      return held;
    });
    notifier.announce(tenant, watchedIds(read));
  }
}
