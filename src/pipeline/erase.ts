// Erasure across modules. Receipts and holds are evidence, and go only by retention.

import { sql } from "drizzle-orm";
import { type Collections, lockCollection } from "../identity/collections.ts";
import { erasedSince, NOBODY, recordErasure } from "../identity/erased-users.ts";
import type { Policies } from "../judge/outcomes/policies.ts";
import type { Owner } from "../memory/memory.ts";
import type { MemoryModule } from "../memory/module.ts";
import { BLANK_REPLY, blankRepliesOf } from "../memory/replies.ts";
import { ownedBy } from "../memory/state/rows.ts";
import { type ReceiptDetails, requestedAt } from "../receipts/receipt.ts";
import { receiptRow } from "../receipts/search.ts";
import type { Database, Db } from "../store/database.ts";
import type { Row } from "../store/insert.ts";
import { decisions, outcomes } from "../store/schema/outcomes.ts";

export interface EraseDeps {
  database: Database;
  collections: Collections;
  policies: Policies;
  memory: MemoryModule;
}

/** Answers with the number of current memories erased. */
export async function eraseUser({ database, memory }: EraseDeps, user: Owner & { user_id: string }): Promise<number> {
  const { db } = database;
  await recordErasure(database, user);
  // They stay as evidence, or erasing an end user's failures could earn an action autonomy.
  const subject = sql`regexp_replace(subject, '"context_digest":"[^"]*",', '')`;
  await db.update(decisions).set({ user_id: NOBODY, subject }).where(ownedBy(decisions, user));
  await db.update(outcomes).set({ user_id: NOBODY }).where(ownedBy(outcomes, user));
  const erased = await memory.erase(user);
  await blankRepliesOf(db, user);
  return erased;
}

/** Its rows go in steps, to keep statements short. The database takes those that are left, with the collection. */
export function eraseCollection(deps: EraseDeps, tenant: string, collection_id: string): Promise<void> {
  const { database, collections, policies, memory } = deps;
  const owner = { tenant, collection_id };
  return collections.remove(tenant, collection_id, async (drop) => {
    await policies.eraseCollection(tenant, collection_id);
    for (const table of [decisions, outcomes]) await database.db.delete(table).where(ownedBy(table, owner));
    await memory.erase(owner);
    await memory.memories.erase(owner, drop);
  });
}

/** Gives a stored reply about a live hold to the hold's end user, so that it is erased with them, or at once if they were. */
export async function ownedAsHold(tx: Db, { table, values }: Row, tenant: string, hold_id: string): Promise<Row> {
  const details = (await receiptRow(tx, tenant, hold_id))?.details as ReceiptDetails | undefined;
  if (details) {
    const { collection_id, user_id } = details.subject;
    const kept =
      (await lockCollection(tx, tenant, collection_id)) &&
      (user_id === null || !(await erasedSince(tx, { tenant, collection_id, user_id }, requestedAt(details))));
    if (kept) return { table, values: { ...values, collection_id, user_id } };
  }
  return { table, values: { ...values, ...BLANK_REPLY } };
}
