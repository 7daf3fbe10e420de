// The requests that are open until some holds are decided. An approval goes to the one that arrived last, because a
// connection can die unnoticed, and its retry is then the only one that is listening.

import { and, desc, eq, gt, isNull, lt, type SQL, sql } from "drizzle-orm";
import { secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { holds, holdWaiters } from "../store/schema/approvals.ts";
import { anyOf } from "../store/sql.ts";
import { sweep } from "../store/sweep.ts";
import type { HoldNotifier } from "./notifier.ts";
import { withIds } from "./rows.ts";

/** Its times are by the database's clock. */
export type Waiter = Omit<typeof holdWaiters.$inferSelect, "hold_id">;

export const waiterRows = (waiter: Waiter, ids: string[]): Row[] =>
  ids.map((hold_id) => row(holdWaiters, { hold_id, ...waiter }));

/** A hold shows that its caller waits for only this long at a time, so that a replica's crash ends it. */
const LEASE_SECONDS = 9;
export const RENEW_WAITING_SECONDS = 3;

/** For a new hold's `waiting_until`. */
export const firstLease = ({ until }: Waiter, now: Date): Date =>
  new Date(Math.min(until.getTime(), secondsAfter(now, LEASE_SECONDS).getTime()));

const leased = (until: SQL): SQL => sql`least(${until}, clock_timestamp() + make_interval(secs => ${LEASE_SECONDS}))`;

const WHILE_ANY_WAITS = sql`(select max(${leased(sql`until`)}) from ${holdWaiters} where hold_id = coalesce(holds.original_id, holds.id))`;

/** Locks in the order of ids, as a release does, so that the two never deadlock. */
async function setWaitingUntil(db: Db, tenant: string, ids: string[], until: SQL): Promise<void> {
  // A request waits on the hold that it opened, and approvers read that hold's latest edit.
  const latest = db
    .select({ id: sql`coalesce(${holds.superseded_by}, ${holds.id})` })
    .from(holds)
    .where(withIds(tenant, ids));
  const live = and(eq(holds.tenant, tenant), sql`${holds.id} = any(array(${latest}))`, isNull(holds.finished_at));
  const locked = db.select({ id: holds.id }).from(holds).where(live).orderBy(holds.id).for("update");
  await db
    .update(holds)
    .set({ waiting_until: until })
    .where(and(eq(holds.tenant, tenant), sql`${holds.id} in ${locked}`));
}

/** Shows approvers that a request waits on holds which it did not open. */
export function markWaiting(db: Db, tenant: string, ids: string[], { until }: Waiter): Promise<void> {
  return setWaitingUntil(db, tenant, ids, leased(sql`${until.toISOString()}::timestamptz`));
}

/** For the holds on which this replica's requests wait. */
export async function renewWaiting(db: Db, notifier: HoldNotifier): Promise<void> {
  for (const [tenant, ids] of notifier.watched()) await setWaitingUntil(db, tenant, ids, WHILE_ANY_WAITS);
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
  await setWaitingUntil(db, tenant, ids, WHILE_ANY_WAITS);
}

/** Those of a replica that crashed. Answers whether more may remain. */
export const eraseDeadWaiters = (db: Db): Promise<boolean> => sweep(db, holdWaiters, lt(holdWaiters.until, sql`now()`));
