// Erasure across modules. Receipts and holds are evidence, and go only by retention.

import { and, eq } from "drizzle-orm";
import type { Policies } from "../outcomes/policies.ts";
import type { Db } from "../store/database.ts";
import { storedReplies } from "../store/schema/idempotency.ts";

export interface EraseParts {
  db: Db;
  policies: Policies;
}

export async function eraseCollection({ db, policies }: EraseParts, tenant: string, id: string): Promise<void> {
  await policies.eraseCollection(tenant, id);
  await db.delete(storedReplies).where(and(eq(storedReplies.tenant, tenant), eq(storedReplies.collection_id, id)));
}
