// Erases old rows in small batches, so that no statement holds the store for long.

import { type SQL, sql } from "drizzle-orm";
import type { PgTable } from "drizzle-orm/pg-core";
import type { Db } from "./database.ts";

const BATCH = 500;

export const daysAgo = (days: number): SQL => sql`now() - make_interval(secs => ${days * 86_400})`;

/** Deletes some of the rows, or makes the assignments in `blank` to them. Answers whether more may remain. */
export async function sweep(db: Db, table: PgTable, which: SQL, blank?: SQL): Promise<boolean> {
  const some = sql`ctid = any(array(select ctid from ${table} where ${which} limit ${BATCH} for update skip locked))`;
  const action = blank ? sql`update ${table} set ${blank}` : sql`delete from ${table}`;
  return (await db.execute(sql`${action} where ${some}`)).rowCount === BATCH;
}
