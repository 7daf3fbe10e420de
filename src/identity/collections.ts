// Collections: the part of a tenant in which policy records and memories live.

import { type Static, Type } from "@sinclair/typebox";
import { and, desc, eq, lt, type SQL } from "drizzle-orm";
import { CountersignError, notFound } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { Closed, Name, Timestamp } from "../base/json/shape.ts";
import type { Bus } from "../store/bus.ts";
import { BriefCache } from "../store/cache.ts";
import type { Db } from "../store/database.ts";
import { type Page, type PageQuery, pageOf } from "../store/page.ts";
import { collections } from "../store/schema/identity.ts";

export const CollectionRequest = Closed({ name: Name() });

export const Collection = Closed({
  id: Type.String(),
  name: Type.String(),
  is_default: Type.Boolean(),
  created_at: Timestamp(),
});
export type Collection = Static<typeof Collection>;

function collectionOf({ id, name, is_default, created_at }: typeof collections.$inferSelect): Collection {
  return { id, name, is_default, created_at: created_at.toISOString() };
}

async function find(db: Db, tenant: string, id: string | undefined): Promise<Collection | undefined> {
  const which: SQL = id === undefined ? eq(collections.is_default, true) : eq(collections.id, id);
  const [found] = await db
    .select()
    .from(collections)
    .where(and(eq(collections.tenant, tenant), which));
  return found && collectionOf(found);
}

const withId = (tenant: string, id: string): SQL | undefined =>
  and(eq(collections.tenant, tenant), eq(collections.id, id));

/** False if it is gone. Otherwise it cannot be deleted until the transaction ends. */
export async function lockCollection(tx: Db, tenant: string, id: string): Promise<boolean> {
  return (
    (await tx.select({ id: collections.id }).from(collections).where(withId(tenant, id)).for("key share")).length > 0
  );
}

/** Answers with its id. */
export async function ensureDefaultCollection(db: Db, tenant: string): Promise<string> {
  const fresh = { tenant, id: newId("col"), name: "default", is_default: true, created_at: new Date() };
  await db.insert(collections).values(fresh).onConflictDoNothing();
  return (await find(db, tenant, undefined))?.id ?? fresh.id;
}

export class Collections {
  readonly #db: Db;
  readonly #cache: BriefCache<Collection | undefined>;

  constructor(db: Db, bus: Bus) {
    this.#db = db;
    this.#cache = new BriefCache(bus, "collections");
  }

  /** With no id, the tenant's default collection. An unknown one is a 404. */
  async get(tenant: string, id: string | undefined): Promise<Collection> {
    const found = await this.#cache.get(`${tenant}\n${id ?? ""}`, () => find(this.#db, tenant, id));
    if (!found) throw notFound("collection", id ?? "default");
    return found;
  }

  async create(tenant: string, name: string): Promise<Collection> {
    const made = { tenant, id: newId("col"), name, is_default: false, created_at: new Date() };
    await this.#db.insert(collections).values(made);
    return collectionOf(made);
  }

  async list(tenant: string, { limit, cursor }: PageQuery): Promise<Page<Collection>> {
    const rows = await this.#db
      .select()
      .from(collections)
      .where(and(eq(collections.tenant, tenant), cursor ? lt(collections.id, cursor) : undefined))
      .orderBy(desc(collections.id))
      .limit(limit + 1);
    return pageOf(rows, limit, collectionOf);
  }

  /** `empty` erases what it holds, and calls `drop` last, so that a failure leaves a collection to delete again. */
  async remove(
    tenant: string,
    id: string,
    empty: (drop: (tx: Db) => Promise<unknown>) => Promise<void>,
  ): Promise<void> {
    if ((await this.get(tenant, id)).is_default) {
      throw new CountersignError("invalid_state", "The default collection cannot be deleted.");
    }
    await empty((tx) => tx.delete(collections).where(withId(tenant, id)));
    this.#cache.forget(`${tenant}\n${id}`);
  }
}
