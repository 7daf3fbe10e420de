// Records the expiry of holds. Votes and releases do not rely on it: they read the clock themselves.

import { and, inArray, isNull, sql } from "drizzle-orm";
import type { Writes } from "../receipts/ledger.ts";
import type { Database, Db } from "../store/database.ts";
import { insertAtCommit } from "../store/insert.ts";
import { holds } from "../store/schema/approvals.ts";
import { anyOf } from "../store/sql.ts";
import { eventRow } from "./events.ts";
import type { HoldNotifier } from "./notifier.ts";
import { lockHolds, selectHolds } from "./rows.ts";
import { blockChoice } from "./siblings.ts";

const BATCH = 500;

const isDue = and(isNull(holds.finished_at), sql`${holds.expires_at} <= now()`);

/** Answers with the holds that it changed: those of the cases that are due, and their siblings. */
async function expireCases(tx: Db, caseIds: string[]): Promise<{ tenant: string; id: string }[]> {
  const { tenant, id, principal, status, tool, verdict, case_id } = holds;
  const inCases = anyOf(case_id, caseIds);
  await lockHolds(tx, inCases);
  const expired = await tx
    .update(holds)
    .set({ status: "expired", finished_at: sql`${holds.expires_at}` })
    .where(and(inCases, isDue))
    .returning({ tenant, id, principal, status, tool, verdict, at: holds.expires_at });
  const writes: Writes = { entries: [], rows: expired.map((hold) => eventRow(hold, "expired", hold.at)) };

  // Most cases expire whole, and their calls, which may be large, need not be read.
  const outlived = tx
    .select({ case_id })
    .from(holds)
    .where(and(inCases, isNull(holds.finished_at)));
  const expiredIds = expired.map((hold) => hold.id);
  const causes = await selectHolds(tx, and(inArray(case_id, outlived), anyOf(id, expiredIds)));
  const changed: { tenant: string; id: string }[] = [...expired];
  for (const cause of causes) changed.push(...(await blockChoice(tx, writes, cause)));
  await insertAtCommit(tx, writes.rows);
  return changed;
}

/** Answers whether more may be due. */
export async function expireHolds(database: Database, notifier: HoldNotifier): Promise<boolean> {
  const due = await database.db.select({ case_id: holds.case_id }).from(holds).where(isDue).limit(BATCH);
  if (due.length === 0) return false;
  const caseIds = due.map(({ case_id }) => case_id);
  const changed = await database.transaction((tx) => expireCases(tx, caseIds));
  for (const { tenant, id } of changed) notifier.announce(tenant, [id]);
  return due.length === BATCH;
}
