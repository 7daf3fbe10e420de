import { pgTable, primaryKey } from "drizzle-orm/pg-core";
import { instant, label } from "./columns.ts";

/** Those in force. The ledger has their history. */
export const freezes = pgTable(
  "freezes",
  {
    tenant: label().notNull(),
    id: label().notNull(),
    scope: label().$type<"principal" | "profile" | "tool">().notNull(),
    name: label().notNull(),
    by: label().notNull(),
    created_at: instant().notNull(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.id] })],
);
