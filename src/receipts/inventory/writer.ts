// Gathers the tools and the unjudged requests that observing profiles meet, and stores them when the database allows.

import { sql } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import { digestOf } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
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

/** A definition as JSON text, with the key of its row. */
interface Offered extends Owner {
  tool: string;
  key: string;
  text: string;
  digest: string;
}

function offeredOf({ tenant, profile }: Owner, definition: SeenDefinition): Offered {
  const [tool, text] = [searchableName(definition.name), writeJson(definition)];
  return { tenant, profile, tool, key: JSON.stringify([tenant, tool, profile]), text, digest: digestOf(text) };
}

type Unjudged = typeof unjudgedRequests.$inferInsert;

/** Takes out what is waiting now, in the order of the keys, so that two replicas never wait for each other's rows. */
function* batchesOf<T>(waiting: Map<string, T>): Generator<T[]> {
  const keys = [...waiting.keys()].sort();
  while (keys.length > 0) {
    const batch = keys.splice(0, BATCH).flatMap((key) => {
      const value = waiting.get(key);
      waiting.delete(key);
      return value ?? [];
    });
    if (batch.length > 0) yield batch;
  }
}

export class InventoryWriter {
  readonly #db: Db;
  /** The digest of each definition that is stored, or is about to be. */
  readonly #known = new LRUCache<string, string>({ max: 20_000, ttl: RENEW_MS });
  readonly #lists = new WeakMap<object, { owner: Owner; offered: Offered[] }>();
  readonly #tools = new Map<string, Offered>();
  readonly #unjudged = new Map<string, Unjudged>();
  #size = 0;

  constructor(db: Db) {
    this.#db = db;
  }

  /** `read` gives the definitions in `list`, which never changes, so one owner reads it once. */
  addTools(owner: Owner, list: object, read: () => SeenDefinition[]): void {
    const last = this.#lists.get(list);
    const isSameOwner = last?.owner.tenant === owner.tenant && last.owner.profile === owner.profile;
    const offered = isSameOwner ? last.offered : read().map((definition) => offeredOf(owner, definition));
    if (!isSameOwner) this.#lists.set(list, { owner, offered });
    for (const tool of offered) this.#addTool(tool);
  }

  addUnjudged({ tenant, profile }: Owner, code: string, message: string): void {
    this.#count({ tenant, profile, code, message, count: 1, seen_at: new Date() });
  }

  /** What comes meanwhile, or the database does not take, waits for the next time. */
  async flush(): Promise<void> {
    for (const rows of batchesOf(this.#unjudged)) await this.#storeUnjudged(rows);
    for (const tools of batchesOf(this.#tools)) await this.#storeTools(tools);
  }

  #addTool(offered: Offered): void {
    const { key, text, digest } = offered;
    if (this.#known.get(key) === digest || this.#size > MAX_WAITING_CHARACTERS) return;
    this.#known.set(key, digest);
    this.#size += text.length - (this.#tools.get(key)?.text.length ?? 0);
    this.#tools.set(key, offered);
  }

  #count(row: Unjudged): void {
    const key = JSON.stringify([row.tenant, row.profile, row.code]);
    this.#unjudged.set(key, { ...row, count: row.count + (this.#unjudged.get(key)?.count ?? 0) });
  }

  async #storeUnjudged(rows: Unjudged[]): Promise<void> {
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

  async #storeTools(tools: Offered[]): Promise<void> {
    const seen_at = new Date();
    const rows = tools.map(({ tenant, tool, profile, text }) => {
      return { tenant, tool, profile, definition: readJson(text).value, seen_at };
    });
    const set = { definition: sql`excluded.definition`, seen_at: sql`excluded.seen_at` };
    try {
      await this.#db
        .insert(seenTools)
        .values(rows)
        .onConflictDoUpdate({ target: [seenTools.tenant, seenTools.tool, seenTools.profile], set });
    } catch (error) {
      for (const tool of tools) if (!this.#tools.has(tool.key)) this.#tools.set(tool.key, tool);
      throw error;
    } finally {
      this.#size = [...this.#tools.values()].reduce((sum, { text }) => sum + text.length, 0);
    }
  }
}
