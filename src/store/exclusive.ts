import { sql } from "drizzle-orm";
import type { Db } from "./database.ts";

/** Makes transactions that give the same name run one after another, across replicas. For rows that may not exist yet. */
export async function exclusively(tx: Db, name: string): Promise<void> {
  await tx.execute(sql`select pg_advisory_xact_lock(hashtextextended(${name}, 0))`);
}
