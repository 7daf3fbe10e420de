// Erases old rows in small batches, so that no statement holds the store for long.

import { type Column, type SQL, sql } from "drizzle-orm";
import type { PgTable } from "drizzle-orm/pg-core";
import type { Db } from "./database.ts";

const BATCH = 500;

export const daysAgo = (days: number): SQL => sql`now() - make_interval(secs => ${days * 86_400})`;

/**
 * Deletes some of the rows, or makes the assignments in `blank` to them, and releases the parts that they named in
 * the column `part`. Answers whether more may remain.
 */
export async function sweep(db: Db, table: PgTable, which: SQL, blank?: SQL, part?: Column): Promise<boolean> {
  const due = sql`select ctid, ${part ?? sql`null::text`} as part from ${table} where ${which} limit ${BATCH} for update skip locked`;
  const released = sql`insert into released_parts select distinct part from due where part is not null`;
  const action = blank ? sql`update ${table} set ${blank}` : sql`delete from ${table}`;
  const statement = sql`with due as (${due}), released as (${released}) ${action} where ctid = any(array(select ctid from due))`;
  return (await db.execute(statement)).rowCount === BATCH;
}
