import { sql } from "drizzle-orm";
import { boolean, index, pgTable, primaryKey, text, uniqueIndex } from "drizzle-orm/pg-core";
import { instant, label } from "./columns.ts";

export const keys = pgTable(
  "keys",
  {
    id: label().primaryKey(),
    hash: label().notNull().unique(),
    tenant: label().notNull(),
    principal: label().notNull(),
    roles: text().array().notNull(),
    groups: text().array().notNull(),
    profile: label(),
    /** The first admin key, which may make keys for any tenant. */
    root: boolean().notNull(),
    created_at: instant().notNull(),
    revoked_at: instant(),
  },
  (table) => [index().on(table.tenant, table.principal)],
);

export const collections = pgTable(
  "collections",
  {
    tenant: label().notNull(),
    id: label().notNull(),
    name: label().notNull(),
    is_default: boolean().notNull(),
    created_at: instant().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.id] }),
    uniqueIndex().on(table.tenant).where(sql`${table.is_default}`),
  ],
);
