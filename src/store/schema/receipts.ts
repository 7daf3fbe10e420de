import { sql } from "drizzle-orm";
import { bigint, index, pgTable, primaryKey, text, uniqueIndex } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

/** The signed entries, of every kind. */
export const ledger = pgTable(
  "ledger",
  {
    tenant: label().notNull(),
    id: label().notNull(),
    kind: label().notNull(),
    chain: label().notNull(),
    seq: bigint({ mode: "number" }).notNull(),
    jws: text().notNull(),
    created_at: instant().notNull(),
    // For search.
    verdict: label(),
    tool: label(),
    principal: label(),
    policy_key: label(),
    /** The hold of a receipt, vote or release, or the receipt of a result. Null for a call that was not withheld. */
    about: label(),
    /** How a receipt's hold ended. It is set when the hold is erased. */
    outcome: label(),
    // Erased with the details.
    session_id: label(),
    user_id: label(),
    // Beside the signed payload, so that retention can erase them.
    details: document(),
    /** The end of the input, after the parts that end in `input_part`. Read it through `entryInput`. */
    input_rest: text("input"),
    input_part: label(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.id] }),
    uniqueIndex().on(table.tenant, table.chain, table.seq),
    // ACT is the bulk, which the primary key finds as quickly.
    index().on(table.tenant, table.verdict, table.id).where(sql`${table.verdict} <> 'ACT'`),
    index().on(table.tenant, table.tool, table.id),
    index().on(table.tenant, table.principal, table.id),
    index().on(table.tenant, table.policy_key, table.id),
    index().on(table.tenant, table.session_id, table.id).where(sql`${table.session_id} is not null`),
    index().on(table.tenant, table.user_id, table.id).where(sql`${table.user_id} is not null`),
    index().on(table.tenant, table.about).where(sql`${table.about} is not null`),
    index("ledger_withheld_index").on(table.tenant, table.id).where(sql`${table.about} is not null`),
    index().on(table.created_at).where(sql`${table.details} is not null`),
    index().on(table.input_part).where(sql`${table.input_part} is not null`),
  ],
);

/** Every public key ever used. */
export const signingKeys = pgTable("signing_keys", {
  kid: label().primaryKey(),
  jwk: document().notNull(),
  created_at: instant().notNull(),
});

/** Every bundle that could judge a call. */
export const bundles = pgTable("bundles", {
  digest: label().primaryKey(),
  archive_base64: text().notNull(),
  created_at: instant().notNull(),
});
