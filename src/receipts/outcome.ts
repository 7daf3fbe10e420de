// What became of a receipt's call. A withheld call's outcome is its hold's status, which the ledger keeps once the
// hold is erased.

import type { Static } from "@sinclair/typebox";
import { and, eq, isNotNull, isNull, type SQL, sql } from "drizzle-orm";
import { OneOf } from "../base/json/shape.ts";
import type { Db } from "../store/database.ts";
import { ledger } from "../store/schema/receipts.ts";

export const OUTCOMES = [
  "delivered",
  "pending",
  "approved",
  "released",
  "denied",
  "blocked",
  "expired",
  "superseded",
  "unknown",
] as const;

export const CallOutcome = OneOf(OUTCOMES, {
  description:
    "`delivered` if the call was not withheld, whatever its verdict, and otherwise its hold's status. `unknown` is for a hold that release 0.1.0 erased.",
});
export type CallOutcome = Static<typeof CallOutcome>;

export const outcomeColumn: SQL<CallOutcome> = sql`case when ledger.about is null then 'delivered' else coalesce(
  (select case when finished_at is null and expires_at <= now() then 'expired' else status end
    from holds where holds.tenant = ledger.tenant and holds.id = ledger.about),
  ledger.outcome, 'unknown') end`;

export const hasOutcome = (outcome: CallOutcome): SQL | undefined =>
  outcome === "delivered" ? isNull(ledger.about) : and(isNotNull(ledger.about), eq(outcomeColumn, outcome));

const BATCH = 500;

/** A standing approval is its hold, and requests know an edit by the hold that it took the place of. */
const isInUse = sql`coalesce(standing_until > now(), false) or (superseded_by is not null and expires_at > now())`;

/** Erases some of the holds that finished before `time`. Answers whether more may remain. */
export async function eraseHolds(db: Db, time: SQL): Promise<boolean> {
  const { rowCount } = await db.execute(sql`
    with due as (select ctid from holds where finished_at < ${time} and not (${isInUse}) limit ${BATCH} for update skip locked),
    gone as (delete from holds where ctid = any(array(select ctid from due)) returning tenant, id, status),
    kept as (update ledger set outcome = gone.status from gone
      where ledger.tenant = gone.tenant and ledger.about = gone.id and ledger.kind = 'receipt')
    select from gone`);
  return rowCount === BATCH;
}
