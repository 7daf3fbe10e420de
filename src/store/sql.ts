// The PostgreSQL constructs that drizzle lacks.

import { type Column, type SQL, sql } from "drizzle-orm";
import type { Db } from "./database.ts";

/** As `inArray`, but with one parameter, so that a list of any length fits in a statement. */
export function anyOf(column: Column, values: readonly string[]): SQL {
  return sql`${column} = any(${sql.param(values)}::text[])`;
}

/** Makes transactions that share a name run one after another, across replicas. For rows that may not exist yet. */
export async function exclusively(tx: Db, ...names: string[]): Promise<void> {
  // In one order, so that two transactions never wait for each other.
  const ordered = sql.param([...new Set(names)].sort());
  await tx.execute(
    sql`select pg_advisory_xact_lock(hashtextextended(name, 0)) from unnest(${ordered}::text[]) as name`,
  );
}
