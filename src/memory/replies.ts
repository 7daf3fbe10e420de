// A reply that is stored for an idempotency key quotes memories, and must not outlast them.

import { and, arrayOverlaps, type SQL, sql } from "drizzle-orm";
import type { Db } from "../store/database.ts";
import { storedReplies } from "../store/schema/idempotency.ts";
import { anyOf } from "../store/sql.ts";
import type { Owner } from "./memory.ts";
import { ownedBy } from "./state/rows.ts";

/** The key stays spent, or a retry would repeat the request's effects. A fingerprint could confirm a guess at the body. */
export const BLANK_REPLY = {
  reply: "The reply to this Idempotency-Key held text that has since been erased.",
  error_code: "idempotency_spent",
  fingerprint: "",
  user_id: null,
  memory_ids: null,
} as const;

async function blank(db: Db, which: SQL | undefined): Promise<void> {
  await db.update(storedReplies).set(BLANK_REPLY).where(which);
}

export function blankRepliesOf(db: Db, owner: Owner): Promise<void> {
  return blank(db, ownedBy(storedReplies, owner));
}

export async function blankRepliesQuoting(db: Db, ids: string[]): Promise<void> {
  if (ids.length > 0) await blank(db, arrayOverlaps(storedReplies.memory_ids, ids));
}

export function blankReply(db: Db, key: string): Promise<void> {
  return blank(db, anyOf(storedReplies.key, [key]));
}

/** Those of `keys` that quote a memory which was erased while their request ran. */
export function blankLateReplies(db: Db, keys: string[]): Promise<void> {
  const quotesErased = sql`exists (select from unnest(${storedReplies.memory_ids}) as quoted (id)
    where (select content is null from memories where memories.id = quoted.id) is not false)`;
  return blank(db, and(anyOf(storedReplies.key, keys), quotesErased));
}
