import { sql } from "drizzle-orm";
import type { Db } from "./database.ts";

/** Makes transactions that share a name run one after another, across replicas. For rows that may not exist yet. */
export async function exclusively(tx: Db, ...names: string[]): Promise<void> {
  // In one order, so that two transactions never wait for each other.
  const ordered = sql.param([...new Set(names)].sort());
  await tx.execute(
    sql`select pg_advisory_xact_lock(hashtextextended(name, 0)) from unnest(${ordered}::text[]) as name`,
  );
}
