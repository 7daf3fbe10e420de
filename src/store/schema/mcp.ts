import { sql } from "drizzle-orm";
import { boolean, index, integer, pgTable, primaryKey, text, uniqueIndex } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

/** The tool definitions that an admin trusts, for each MCP server. */
export const mcpPins = pgTable(
  "mcp_pins",
  {
    tenant: label().notNull(),
    server: label().notNull(),
    /** Of `pinned`, so that a call need not read the definitions. */
    digests: document().notNull(),
    pinned: document().notNull(),
    /** Definitions that the server has offered since, and that await an admin. */
    changed: document().notNull(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.server] })],
);

/** Sessions of the revisions that have a handshake. Any replica can take one up from its row. */
export const mcpSessions = pgTable(
  "mcp_sessions",
  {
    id: label().primaryKey(),
    tenant: label().notNull(),
    principal: label().notNull(),
    server: label().notNull(),
    handshake: document().notNull(),
    expires_at: instant().notNull(),
  },
  (table) => [index().on(table.expires_at)],
);

/** Cancellations whose request was not on the replica that got them. */
export const mcpCancellations = pgTable(
  "mcp_cancellations",
  {
    /** A digest of the ids of the session and the request. */
    key: label().primaryKey(),
    cancelled_at: instant().notNull(),
  },
  (table) => [index().on(table.cancelled_at)],
);

/** Each forward to a server, committed before it is sent. */
export const mcpCalls = pgTable(
  "mcp_calls",
  {
    id: label().primaryKey(),
    tenant: label().notNull(),
    principal: label().notNull(),
    /** A digest of the tenant, the principal and any `X-Session-Id`. */
    session: label().notNull(),
    named: boolean().notNull(),
    /** Set if the rules read the session's history. Of two calls that were judged on the same history, one commits. */
    position: integer(),
    replica: label().notNull(),
    receipt_id: label().notNull(),
    /** Null for a repeat that brings the input which the server asked for. */
    call: document(),
    expires_at: instant().notNull(),
  },
  (table) => [
    index().on(table.tenant, table.principal, table.id),
    index().on(table.session, table.id).where(sql`${table.named}`),
    uniqueIndex().on(table.session, table.position).where(sql`${table.position} is not null`),
    index().on(table.expires_at),
  ],
);

export const mcpResults = pgTable("mcp_results", {
  call_id: label()
    .primaryKey()
    .references(() => mcpCalls.id, { onDelete: "cascade" }),
  /** JSON: what rules may read of the result. */
  content: text().notNull(),
});

/** Calls for which the server wants more input. Each row allows one repeat. */
export const mcpRepeats = pgTable(
  "mcp_repeats",
  {
    /** A digest of the client's token and of all that the repeat must share with the call. */
    key: label().primaryKey(),
    state: document().notNull(),
    expires_at: instant().notNull(),
  },
  (table) => [index().on(table.expires_at)],
);

/** A lease for each process that forwards calls, so that another can record those that a crash left open. */
export const mcpReplicas = pgTable("mcp_replicas", {
  id: label().primaryKey(),
  /** Every call of the replica with a lower id has its result. */
  open_from: label().notNull(),
  lease_until: instant().notNull(),
});
