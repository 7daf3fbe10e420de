import { bigint, index, pgTable, primaryKey } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

/** The latest definition of each tool that was offered under a profile that observes. */
export const seenTools = pgTable(
  "seen_tools",
  {
    tenant: label().notNull(),
    /** As in the ledger's `tool`. */
    tool: label().notNull(),
    profile: label().notNull(),
    definition: document().notNull(),
    /** Within an hour. */
    seen_at: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.tool, table.profile] }), index().on(table.seen_at)],
);

/** How many observed requests could not be judged, for each cause. */
export const unjudgedRequests = pgTable(
  "unjudged_requests",
  {
    tenant: label().notNull(),
    profile: label().notNull(),
    code: label().notNull(),
    count: bigint({ mode: "number" }).notNull(),
    /** The latest. */
    message: document().$type<string>().notNull(),
    seen_at: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.profile, table.code] })],
);
