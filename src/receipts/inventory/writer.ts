// Gathers the tools and the unjudged requests that observing profiles meet, and stores them when the database allows.

import { sql } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import { digestOf } from "../../base/json/canonical.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Db } from "../../store/database.ts";
import { seenTools, unjudgedRequests } from "../../store/schema/inventory.ts";
import { searchableName } from "../receipt.ts";
import type { SeenDefinition } from "./shapes.ts";

/** Of definitions that await the database. One that finds no room is stored when it is next offered. */
const MAX_WAITING_CHARACTERS = 16 * 1024 * 1024;
const RENEW_MS = 3_600_000;
const BATCH = 200;

interface Owner {
  tenant: string;
  profile: string;
}

type Unjudged = typeof unjudgedRequests.$inferInsert;

/** In the order of their keys, so that two replicas never wait for each other's rows. */
function take<T>(waiting: Map<string, T>): [string, T][] {
  const taken = [...waiting].sort(([a], [b]) => (a < b ? -1 : 1)).slice(0, BATCH);
  for (const [key] of taken) waiting.delete(key);
  return taken;
}

export class InventoryWriter {
  readonly #db: Db;
  /** The digest of each definition that is stored, or is about to be. */
  readonly #known = new LRUCache<string, string>({ max: 20_000, ttl: RENEW_MS });
  readonly #lists = new WeakMap<object, { owner: Owner; digests: [key: string, digest: string][] }>();
  readonly #tools = new Map<string, { row: typeof seenTools.$inferInsert; size: number }>();
  readonly #unjudged = new Map<string, Unjudged>();
  #size = 0;

  constructor(db: Db) {
    this.#db = db;
  }

  /** `read` gives the definitions in `list`, which never changes. It is not called while they are all known. */
  addTools(owner: Owner, list: object, read: () => SeenDefinition[]): void {
    const last = this.#lists.get(list);
    const isSameOwner = last?.owner.tenant === owner.tenant && last.owner.profile === owner.profile;
    if (isSameOwner && last.digests.every(([key, digest]) => this.#known.get(key) === digest)) return;
    this.#lists.set(list, { owner, digests: read().map((definition) => this.#addTool(owner, definition)) });
  }

  addUnjudged({ tenant, profile }: Owner, code: string, message: string): void {
    this.#count({ tenant, profile, code, message, count: 1, seen_at: new Date() });
  }

  /** Answers whether more remains. What the database does not take waits for the next time. */
  async flush(): Promise<boolean> {
    await this.#flushUnjudged();
    await this.#flushTools();
    return this.#tools.size + this.#unjudged.size > 0;
  }

  #addTool({ tenant, profile }: Owner, definition: SeenDefinition): [key: string, digest: string] {
    const tool = searchableName(definition.name);
    const [key, text] = [JSON.stringify([tenant, tool, profile]), writeJson(definition)];
    const digest = digestOf(text);
    if (this.#known.get(key) !== digest && this.#size <= MAX_WAITING_CHARACTERS) {
      this.#known.set(key, digest);
      this.#size += text.length - (this.#tools.get(key)?.size ?? 0);
      this.#tools.set(key, { row: { tenant, tool, profile, definition, seen_at: new Date() }, size: text.length });
    }
    return [key, digest];
  }

  #count(row: Unjudged): void {
    const key = JSON.stringify([row.tenant, row.profile, row.code]);
    this.#unjudged.set(key, { ...row, count: row.count + (this.#unjudged.get(key)?.count ?? 0) });
  }

  async #flushUnjudged(): Promise<void> {
    const rows = take(this.#unjudged).map(([, row]) => row);
    if (rows.length === 0) return;
    const { tenant, profile, code, count } = unjudgedRequests;
    const set = {
      count: sql`${count} + excluded.count`,
      message: sql`excluded.message`,
      seen_at: sql`excluded.seen_at`,
    };
    try {
      await this.#db
        .insert(unjudgedRequests)
        .values(rows)
        .onConflictDoUpdate({ target: [tenant, profile, code], set });
    } catch (error) {
      for (const row of rows) this.#count(row);
      throw error;
    }
  }

  async #flushTools(): Promise<void> {
    const taken = take(this.#tools);
    if (taken.length === 0) return;
    const set = { definition: sql`excluded.definition`, seen_at: sql`excluded.seen_at` };
    try {
      await this.#db
        .insert(seenTools)
        .values(taken.map(([, { row }]) => row))
        .onConflictDoUpdate({ target: [seenTools.tenant, seenTools.tool, seenTools.profile], set });
    } catch (error) {
      for (const [key, waiting] of taken) if (!this.#tools.has(key)) this.#tools.set(key, waiting);
      throw error;
    } finally {
      this.#size = [...this.#tools.values()].reduce((sum, { size }) => sum + size, 0);
    }
  }
}
