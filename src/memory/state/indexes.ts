// The indexes of recently used scopes: loaded on demand, kept current from the change log, and bounded in size.

import { setImmediate } from "node:timers/promises";
import { and, gt, inArray, isNull } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import type { MemorySettings } from "../../config/memory.ts";
import type { Log } from "../../log.ts";
import type { Db } from "../../store/database.ts";
import { memories } from "../../store/schema/memory.ts";
import type { Memory, Reach, Scope } from "../memory.ts";
import { MemoryIndex } from "../search/index.ts";
import type { Change, Changes } from "./changes.ts";
import { Presence, scopesIn } from "./presence.ts";
import { keyOf, type Loaded, loadMemories, STEP, within } from "./rows.ts";

export type Watcher = (change: { written: Memory[]; retired: string[] }) => void;

interface Update {
  loaded: Loaded[];
  retired: string[];
}

interface Loading {
  index: Promise<MemoryIndex>;
  /** What changed while its pages were being read. */
  missed: Update[];
}

interface Parts {
  db: Db;
  changes: Changes;
  settings: MemorySettings;
  log: Log;
}

const SLICE_MS = 3;

/** Lets other requests run during a large update. Retiring comes first, so old and new are never both there. */
async function apply(index: MemoryIndex, { loaded, retired }: Update): Promise<void> {
  let since = performance.now();
  for (const [done, step] of [...retired, ...loaded].entries()) {
    if (done >= 8 && performance.now() - since > SLICE_MS) {
      await setImmediate();
      since = performance.now();
    }
    if (typeof step === "string") index.retire(step);
    else index.add(step.memory, step.vector);
  }
}

const keysOf = (scope: Scope): [string, string] => [keyOf(scope), keyOf({ ...scope, all: true })];

export class Indexes {
  readonly #parts: Parts;
  readonly #presence: Presence;
  readonly #cache: LRUCache<string, MemoryIndex>;
  readonly #loading = new Map<string, Loading>();
  readonly #watchers = new Map<string, Set<Watcher>>();
  readonly #empty = new MemoryIndex();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#presence = new Presence(() => scopesIn(parts.db, memories));
    const maxSize = parts.settings.cache_mb * 2 ** 20;
    // A scope larger than the whole cache is kept all the same, or every request would load it again.
    this.#cache = new LRUCache({ maxSize, sizeCalculation: ({ bytes }) => Math.min(bytes, Math.floor(0.9 * maxSize)) });
    parts.changes.follow((changes) => this.#follow(changes));
  }

  /** The current memories of a reach, for reading only. Ask again for each use: it costs about a microsecond. */
  async open(reach: Reach, key: string = keyOf(reach)): Promise<MemoryIndex> {
    if (!this.#parts.changes.fresh) await this.#parts.changes.catchUp();
    if (!reach.all && !this.#presence.mayHold(key)) return this.#empty;
    return this.#loading.get(key)?.index ?? this.#cache.get(key) ?? this.#load(reach, key);
  }

  /** Hears of memories written or retired on any replica, once `open` shows them. Answers with the function that stops it. */
  watch(reach: Reach, watcher: Watcher): () => void {
    const key = keyOf(reach);
    const watchers = this.#watchers.get(key) ?? new Set();
    this.#watchers.set(key, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(key);
    };
  }

  #load(reach: Reach, key: string): Promise<MemoryIndex> {
    const { db, changes, settings } = this.#parts;
    const missed: Update[] = [];
    const read = async (): Promise<MemoryIndex> => {
      const index = new MemoryIndex();
      for (let after = "", more = true; more; ) {
        const current = and(within(memories, reach), isNull(memories.retired_at), gt(memories.id, after));
        const loaded = await loadMemories(db, current, settings.embedding_model);
        await apply(index, { loaded, retired: [] });
        after = loaded.at(-1)?.memory.id ?? "";
        more = loaded.length === STEP;
      }
      // Pages are read at different times, so one may hold a memory that a later one replaces.
      await changes.catchUp();
      for (let update = missed.shift(); update; update = missed.shift()) await apply(index, update);
      if (this.#loading.get(key)?.missed !== missed) return this.open(reach, key);
      this.#loading.delete(key);
      this.#cache.set(key, index);
      return index;
    };
    const index = read().catch((error) => {
      if (this.#loading.get(key)?.missed === missed) this.#loading.delete(key);
      throw error;
    });
    this.#loading.set(key, { index, missed });
    return index;
  }

  async #follow(changes: Change[]): Promise<void> {
    const wanted = (key: string): boolean => this.#cache.has(key) || this.#loading.has(key) || this.#watchers.has(key);
    const found = new Map<string, Loaded>();
    const ids = changes.flatMap((change) => {
      if (change.type !== "memories" && change.type !== "vectors") return [];
      if (!keysOf(change.scope).some(wanted)) return [];
      return change.type === "memories" ? change.written : change.ids;
    });
    for (let at = 0; at < ids.length; at += STEP) {
      const some = inArray(memories.id, ids.slice(at, at + STEP));
      const loaded = await loadMemories(this.#parts.db, some, this.#parts.settings.embedding_model);
      for (const each of loaded) found.set(each.memory.id, each);
    }
    const loadedOf = (some: string[]): Loaded[] => some.flatMap((id) => found.get(id) ?? []);

    for (const change of changes) {
      if (change.type === "reset") {
        this.#cache.clear();
        this.#loading.clear();
        this.#presence.reset();
      } else if (change.type === "vectors") {
        const loaded = loadedOf(change.ids).filter(({ retired }) => !retired);
        for (const key of keysOf(change.scope)) await this.#update(key, { loaded, retired: [] });
      } else if (change.type === "memories") {
        const update = { loaded: loadedOf(change.written), retired: change.retired };
        const keys = keysOf(change.scope);
        this.#presence.add(keys[0]);
        for (const key of keys) await this.#update(key, update);
        for (const key of keys) this.#notify(key, update);
      }
    }
  }

  async #update(key: string, update: Update): Promise<void> {
    this.#loading.get(key)?.missed.push(update);
    const index = this.#cache.peek(key);
    if (!index) return;
    await apply(index, update);
    // The cache measures a value only when it is new to it.
    if (this.#cache.peek(key) === index && this.#cache.delete(key) && !index.sparse) this.#cache.set(key, index);
  }

  #notify(key: string, { loaded, retired }: Update): void {
    const written = loaded.filter((each) => !each.retired).map(({ memory }) => memory);
    for (const watcher of [...(this.#watchers.get(key) ?? [])]) {
      try {
        watcher({ written, retired });
      } catch (err) {
        this.#parts.log.error({ err }, "a watcher of memories failed");
      }
    }
  }
}
