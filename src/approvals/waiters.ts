// The requests that are open until some holds are decided. An approval goes to the one that arrived last, because a
// connection can die unnoticed, and its retry is then the only one that is listening.

import { and, desc, eq, gt, isNull, lt, type SQL, sql } from "drizzle-orm";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { holds, holdWaiters } from "../store/schema/approvals.ts";
import { anyOf } from "../store/sql.ts";
import { sweep } from "../store/sweep.ts";

/** Its times are by the database's clock. */
export type Waiter = Omit<typeof holdWaiters.$inferSelect, "hold_id">;

export const waiterRows = (waiter: Waiter, ids: string[]): Row[] =>
  ids.map((hold_id) => row(holdWaiters, { hold_id, ...waiter }));

/** Locks in the order of ids, as a release does, so that the two never deadlock. */
async function setWaitingUntil(db: Db, tenant: string, ids: string[], until: Date | SQL): Promise<void> {
  const live = and(eq(holds.tenant, tenant), anyOf(holds.id, ids), isNull(holds.finished_at));
  const locked = db.select({ id: holds.id }).from(holds).where(live).orderBy(holds.id).for("update");
  await db
    .update(holds)
    .set({ waiting_until: until })
    .where(and(eq(holds.tenant, tenant), sql`${holds.id} in ${locked}`));
}

/** Shows approvers that a request waits on holds which it did not open. */
export function markWaiting(db: Db, tenant: string, ids: string[], { until }: Waiter): Promise<void> {
  return setWaitingUntil(db, tenant, ids, until);
}

export async function isNewestWaiter(db: Db, ids: string[], waiter: Waiter): Promise<boolean> {
  const [newest] = await db
    .select({ id: holdWaiters.id })
    .from(holdWaiters)
    .where(and(anyOf(holdWaiters.hold_id, ids), gt(holdWaiters.until, sql`clock_timestamp()`)))
    .orderBy(desc(holdWaiters.arrived_at), desc(holdWaiters.id))
    .limit(1);
  return (newest ?? waiter).id === waiter.id;
}

export async function stopWaiting(db: Db, tenant: string, ids: string[], waiter: Waiter): Promise<void> {
  await db.delete(holdWaiters).where(and(anyOf(holdWaiters.hold_id, ids), eq(holdWaiters.id, waiter.id)));
  const others = sql`(select max(until) from ${holdWaiters} where hold_id = holds.id)`;
  await setWaitingUntil(db, tenant, ids, others);
}

/** Those of a replica that crashed. Answers whether more may remain. */
export const eraseDeadWaiters = (db: Db): Promise<boolean> => sweep(db, holdWaiters, lt(holdWaiters.until, sql`now()`));
