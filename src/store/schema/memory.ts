import { sql } from "drizzle-orm";
import { bigint, index, integer, pgSequence, pgTable, primaryKey, text } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";
import { inCollection } from "./identity.ts";

const scopeColumns = () => ({
  /** A digest of the next four, which together may be too long for an index. */
  scope: label().notNull(),
  tenant: label().notNull(),
  collection_id: label().notNull(),
  user_id: label(),
  agent_id: label(),
});

export const memories = pgTable(
  "memories",
  {
    id: label().primaryKey(),
    ...scopeColumns(),
    session_id: label(),
    run_id: label(),
    kind: label().$type<"episode" | "insight" | "revision">().notNull(),
    /** Null once deleted. The row stays for a while, so that a late learning job cannot bring the fact back. */
    content: document().$type<string>(),
    metadata: document().$type<Record<string, unknown>>(),
    profile_key: label(),
    occurred_at: instant().notNull(),
    created_at: instant().notNull(),
    /** The time of the event that replaced or deleted it. */
    retired_at: instant(),
    superseded_by: label(),
    /** Empty until a model has been asked. */
    embedding_model: label().notNull(),
    /** 32-bit floats in base64. Null if the model refused the text. */
    embedding: text(),
  },
  (table) => [
    inCollection("memories", table),
    index().on(table.scope, table.id),
    index().on(table.collection_id, table.id),
    index().on(table.tenant, table.user_id),
    index().on(table.scope, table.profile_key).where(sql`${table.profile_key} is not null`),
    index().on(table.embedding_model).where(sql`${table.retired_at} is null`),
    index().on(table.retired_at).where(sql`${table.retired_at} is not null`),
    index().on(table.superseded_by).where(sql`${table.superseded_by} is not null`),
  ],
);

/** What replicas read to keep their indexes current. Positions have no gaps and follow the order of commits. */
export const memoryChanges = pgTable("memory_changes", {
  position: bigint({ mode: "number" }).primaryKey(),
  changes: document().notNull(),
  created_at: instant().notNull(),
});

export const memoryFeedback = pgTable(
  "memory_feedback",
  {
    memory_id: label()
      .notNull()
      .references(() => memories.id, { onDelete: "cascade" }),
    /** A digest of the query. */
    query: label().notNull(),
    scope: label().notNull(),
    collection_id: label().notNull(),
    relevant: integer().notNull(),
    not_relevant: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.memory_id, table.query] }),
    index().on(table.scope, table.query),
    index().on(table.collection_id, table.query),
  ],
);

export const memoryJobs = pgTable(
  "memory_jobs",
  {
    id: label().primaryKey(),
    ...scopeColumns(),
    session_id: label(),
    run_id: label(),
    /** Null once the job has finished. */
    input: document().$type<{ model: string; text: string; question?: string }>(),
    status: label().$type<"queued" | "running" | "completed" | "failed" | "cancelled">().notNull(),
    attempts: integer().notNull(),
    /** Names the attempt that may finish the job. */
    lease: label(),
    /** When a lease ends, or a retry is due. */
    busy_until: instant(),
    memory_ids: document().$type<string[]>(),
    error: document().$type<string>(),
    /** When the request arrived. */
    occurred_at: instant().notNull(),
    finished_at: instant(),
  },
  (table) => [
    inCollection("memory_jobs", table),
    index().on(table.scope, table.id).where(sql`${table.finished_at} is null`),
    index().on(table.finished_at).where(sql`${table.finished_at} is not null`),
    index().on(table.tenant, table.user_id),
  ],
);

export const chatTurns = pgTable(
  "chat_turns",
  {
    id: label().primaryKey(),
    ...scopeColumns(),
    session_id: label().notNull(),
    messages: document().$type<Record<string, unknown>[]>().notNull(),
    /** The memories in its prompt, when those could be other end users'. */
    memory_ids: text().array(),
    created_at: instant().notNull(),
  },
  (table) => [
    inCollection("chat_turns", table),
    index().on(table.scope, table.session_id, table.id),
    index().on(table.tenant, table.user_id),
    index().using("gin", table.memory_ids).where(sql`${table.memory_ids} is not null`),
  ],
);

/** A subscription lives in the replica that holds its stream. Only its number comes from the database. */
export const subscriptionIds = pgSequence("subscription_ids");
