import { index, pgTable, primaryKey } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

/** One counter for each budget's name and key. */
export const budgetCounters = pgTable(
  "budget_counters",
  {
    tenant: label().notNull(),
    /** A digest of the tenant, name and key. */
    id: label().notNull(),
    name: document().$type<string>().notNull(),
    key: document().$type<string>().notNull(),
    /** Null until it is charged. */
    state: document(),
    /** When its last charge leaves its longest window. */
    expires_at: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.id] }), index().on(table.expires_at)],
);
