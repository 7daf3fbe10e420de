import { sql } from "drizzle-orm";
import { bigint, index, integer, pgSequence, pgTable, primaryKey, text } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

export const holds = pgTable(
  "holds",
  {
    tenant: label().notNull(),
    id: label().notNull(),
    status: label().notNull(),
    principal: label().notNull(),
    user_id: label(),
    /** What else the request called its end user, in its protocol's own fields. Null if nothing. */
    end_user_names: document(),
    verdict: label().notNull(),
    tool: label().notNull(),
    call_digest: label().notNull(),
    /** A digest of the caller, conversation and call, under a profile. Erased once no request can be answered by it. */
    join_key: label(),
    /** Set and erased with `join_key`, except in a hold of release 0.1.0, which nothing joins. */
    join_basis: document(),
    case_id: label().notNull(),
    call: document().notNull(),
    terms: document().notNull(),
    /** The terms' groups, with "" for a term that anyone may meet. It narrows the search for an approver's holds. */
    voter_groups: text().array().notNull(),
    votes: document().notNull(),
    created_at: instant().notNull(),
    expires_at: instant().notNull(),
    waiting_until: instant(),
    finished_at: instant(),
    /** On an edit: the hold of the call that the model made. */
    original_id: label(),
    /** The latest edit of its call. */
    superseded_by: label(),
    /** A digest of the caller, session and tool. Set if an approval of it may be reused. */
    reuse_scope: label(),
    /** Set once it is approved for reuse. */
    standing_until: instant(),
    /** The hold whose standing approval covers it, in the place of votes. */
    reuse_of: label(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.id] }),
    index().on(table.tenant, table.status, table.id),
    index().on(table.tenant, table.tool, table.id),
    index().on(table.tenant, table.principal, table.id),
    index().on(table.case_id),
    index().on(table.expires_at).where(sql`${table.finished_at} is null`),
    index().on(table.join_key).where(sql`${table.join_key} is not null`),
    index("holds_finished_with_key_index")
      .on(table.id)
      .where(sql`${table.finished_at} is not null and ${table.join_key} is not null`),
    index().on(table.tenant, table.reuse_scope).where(sql`${table.standing_until} is not null`),
    index().on(table.reuse_of).where(sql`${table.reuse_of} is not null`),
    index().on(table.finished_at).where(sql`${table.finished_at} is not null`),
  ],
);

/** Requests that are open until a hold is decided. */
export const holdWaiters = pgTable(
  "hold_waiters",
  {
    hold_id: label().notNull(),
    id: label().notNull(),
    arrived_at: instant().notNull(),
    until: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.hold_id, table.id] })],
);

/** What the holds of one request share: all that is needed to judge them again. */
export const cases = pgTable(
  "cases",
  {
    id: label().primaryKey(),
    /** The end of its JSON, after the parts that end in `body_part`. */
    body_rest: text("body").notNull(),
    /** By when all its holds have finished. */
    ends_at: instant().notNull(),
    body_part: label(),
  },
  (table) => [index().on(table.ends_at), index().on(table.body_part).where(sql`${table.body_part} is not null`)],
);

export const eventIds = pgSequence("event_ids");

export const events = pgTable(
  "events",
  {
    // Drawn under a lock that lasts until commit, so ids commit in order and a reader needs only a cursor.
    id: bigint({ mode: "number" })
      .primaryKey()
      .default(sql`(case when pg_advisory_xact_lock(1, 1) is not null then nextval('event_ids') end)`),
    tenant: label().notNull(),
    principal: label().notNull(),
    type: label().notNull(),
    hold_id: label().notNull(),
    status: label().notNull(),
    tool: label().notNull(),
    verdict: label().notNull(),
    created_at: instant().notNull(),
  },
  (table) => [index().on(table.tenant, table.id)],
);

/** For each webhook, the last event that has been queued for it. */
export const webhookCursors = pgTable("webhook_cursors", {
  receiver: label().primaryKey(),
  event_id: bigint({ mode: "number" }).notNull(),
  /** Set when the receiver asks to be left alone. */
  paused_until: instant(),
});

/** Events that a webhook has not yet accepted. */
export const deliveries = pgTable(
  "webhook_deliveries",
  {
    receiver: label().notNull(),
    event_id: bigint({ mode: "number" })
      .notNull()
      .references(() => events.id, { onDelete: "cascade" }),
    attempts: integer().notNull(),
    due_at: instant().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.event_id, table.receiver] }),
    index().on(table.receiver, table.due_at, table.event_id),
  ],
);
