import { index, pgTable, primaryKey } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

/** Replies that a provider keeps with calls which the gateway withheld. It has ids alone, and no user's words. */
export const withheldReplies = pgTable(
  "withheld_replies",
  {
    tenant: label().notNull(),
    key: label().notNull(),
    calls: document().$type<{ id: string; type: unknown; hold_id: string }[]>().notNull(),
    created_at: instant().notNull().defaultNow(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.key] }), index().on(table.created_at)],
);
