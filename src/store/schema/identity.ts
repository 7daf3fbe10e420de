import { sql } from "drizzle-orm";
import {
  boolean,
  type ForeignKeyBuilder,
  foreignKey,
  index,
  type PgColumn,
  pgTable,
  primaryKey,
  text,
  uniqueIndex,
} from "drizzle-orm/pg-core";
import { IN_COLLECTION } from "../failure.ts";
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
    expires_at: instant(),
    /** Set in a session, which is a key that a person got by signing in with this OpenID provider. */
    issuer: label(),
    signed_out_at: instant(),
  },
  (table) => [index("keys_person_index").on(table.tenant, sql`lower(${table.principal})`)],
);

/** Which account at the OpenID provider an address belongs to. Neither can have a second of the other. */
export const people = pgTable(
  "people",
  {
    tenant: label().notNull(),
    principal: label().notNull(),
    issuer: label().notNull(),
    subject: label().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.principal] }),
    uniqueIndex().on(table.tenant, table.issuer, table.subject),
  ],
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

/** The row goes with its collection, and a replica that has not heard of the deletion cannot add another. */
export function inCollection(name: string, table: { tenant: PgColumn; collection_id: PgColumn }): ForeignKeyBuilder {
  return foreignKey({
    name: `${name}${IN_COLLECTION}`,
    columns: [table.tenant, table.collection_id],
    foreignColumns: [collections.tenant, collections.id],
  }).onDelete("cascade");
}

export const erasedUsers = pgTable("erased_users", {
  /** Of the tenant, the end user and the collection, if one was named. */
  digest: label().primaryKey(),
  erased_at: instant().notNull(),
});

/** One row. A backup leaves it out, so that a restored copy never hears the replicas of its original. */
export const deployment = pgTable("deployment", { id: label().primaryKey() });
