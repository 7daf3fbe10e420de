// Records the expiry of holds. Votes and releases do not rely on it: they read the clock themselves.

import { and, isNull, sql } from "drizzle-orm";
import type { Database } from "../store/database.ts";
import { insertRows } from "../store/insert.ts";
import { holds } from "../store/schema/approvals.ts";
import type { Changes } from "./changes.ts";
import { eventRow } from "./events.ts";

const BATCH = 500;

/** Answers whether more may be due. */
export async function expireHolds(database: Database, changes: Changes): Promise<boolean> {
  const isDue = and(isNull(holds.finished_at), sql`${holds.expires_at} <= now()`);
  const { tenant, id, principal, status, tool, verdict } = holds;
  const expired = await database.transaction(async (tx) => {
    const due = tx.select({ tenant, id }).from(holds).where(isDue).limit(BATCH).for("update", { skipLocked: true });
    const changed = await tx
      .update(holds)
      .set({ status: "expired", finished_at: sql`${holds.expires_at}` })
      .where(sql`(${tenant}, ${id}) in ${due}`)
      .returning({ tenant, id, principal, status, tool, verdict, at: holds.expires_at });
    await insertRows(
      tx,
      changed.map((hold) => eventRow(hold, "expired", hold.at)),
    );
    return changed;
  });
  for (const hold of expired) changes.announce(hold.tenant, [hold.id]);
  return expired.length === BATCH;
}
