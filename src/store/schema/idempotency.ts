import { sql } from "drizzle-orm";
import { boolean, index, pgTable, text } from "drizzle-orm/pg-core";
import { instant, label } from "./columns.ts";
import { inCollection } from "./identity.ts";

/** Keys in flight. The lease is short and renewed, so a crash frees the key. */
export const claims = pgTable("idempotency_claims", {
  key: label().primaryKey(),
  lease_until: instant().notNull(),
});

/** Its primary key is what lets only one attempt commit. */
export const storedReplies = pgTable(
  "stored_replies",
  {
    key: label().primaryKey(),
    fingerprint: label().notNull(),
    tenant: label().notNull(),
    collection_id: label(),
    user_id: label(),
    /** Null for a stream. */
    reply: text(),
    /** Set when `reply` is the message of an error with this code. */
    error_code: label(),
    /** Set while its calls are held: `reply` is then a draft, which a retry completes with the holds' state. */
    provisional: boolean(),
    /** The memories that were in its prompt. */
    memory_ids: text().array(),
    replay_until: instant().notNull(),
    expires_at: instant().notNull(),
  },
  (table) => [
    inCollection("stored_replies", table),
    index().on(table.expires_at),
    index().on(table.tenant, table.user_id),
    index().using("gin", table.memory_ids).where(sql`${table.memory_ids} is not null`),
  ],
);
