// Erasure across modules. Receipts and holds are evidence, and go only by retention.

import type { Owner } from "../memory/memory.ts";
import type { MemoryModule } from "../memory/module.ts";
import { ownedBy } from "../memory/state/rows.ts";
import type { Policies } from "../outcomes/policies.ts";
import type { Db } from "../store/database.ts";
import { storedReplies } from "../store/schema/idempotency.ts";
import { decisions, outcomes } from "../store/schema/outcomes.ts";

export interface EraseParts {
  db: Db;
  policies: Policies;
  memory: MemoryModule;
}

/** No end user can have this name. */
const NOBODY = "";

/** Stored replies go too, since they quote memories. Answers with the number of current memories erased. */
export async function eraseMemory({ db, memory }: EraseParts, owner: Owner): Promise<number> {
  // They stay as evidence, or erasing an end user's failures could earn an action autonomy.
  await db.update(decisions).set({ user_id: NOBODY, idempotency_key: null }).where(ownedBy(decisions, owner));
  await db.update(outcomes).set({ user_id: NOBODY }).where(ownedBy(outcomes, owner));
  const erased = await memory.erase(owner);
  await db.delete(storedReplies).where(ownedBy(storedReplies, owner));
  return erased;
}

export async function eraseCollection(parts: EraseParts, tenant: string, collection_id: string): Promise<void> {
  await parts.policies.eraseCollection(tenant, collection_id);
  const owner = { tenant, collection_id };
  for (const table of [decisions, outcomes]) await parts.db.delete(table).where(ownedBy(table, owner));
  await eraseMemory(parts, owner);
}
