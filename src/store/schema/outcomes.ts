import { boolean, index, integer, pgTable, primaryKey, uniqueIndex } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";
import { inCollection } from "./identity.ts";

export const policies = pgTable(
  "policies",
  {
    /** A digest of the next four, so that many records can be fetched by one list. */
    address: label().primaryKey(),
    tenant: label().notNull(),
    collection_id: label().notNull(),
    user_id: label(),
    policy_key: label().notNull(),
    revision: integer().notNull(),
    context_schema: document(),
    configuration: document().notNull(),
    /** For each action, an id that is replaced when its evidence is reset. */
    epochs: document().notNull(),
    updated_at: instant().notNull(),
  },
  (table) => [inCollection("policies", table), index().on(table.tenant, table.collection_id, table.policy_key)],
);

/** Actions taken elsewhere. A call that left through the gateway has its receipt instead. */
export const decisions = pgTable(
  "decisions",
  {
    tenant: label().notNull(),
    id: label().notNull(),
    /** A digest of it, which stays when the end user is erased. */
    idempotency_key: label(),
    collection_id: label().notNull(),
    user_id: label(),
    subject: document().notNull(),
    decided_at: instant().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.id] }),
    inCollection("decisions", table),
    uniqueIndex().on(table.tenant, table.idempotency_key),
    index().on(table.tenant, table.user_id),
  ],
);

export const outcomes = pgTable(
  "outcomes",
  {
    tenant: label().notNull(),
    decision_id: label().notNull(),
    collection_id: label().notNull(),
    user_id: label(),
    policy_key: label(),
    action_key: label(),
    /** Null for a decision that is no evidence. */
    evidence_key: label(),
    success: boolean().notNull(),
    reporter: label().notNull(),
    decided_at: instant().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.decision_id] }),
    inCollection("outcomes", table),
    index().on(table.evidence_key, table.decided_at, table.decision_id),
    index("outcomes_scope_index").on(table.tenant, table.collection_id, table.user_id, table.decided_at),
    index().on(table.tenant, table.user_id),
  ],
);
