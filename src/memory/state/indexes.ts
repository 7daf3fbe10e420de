// The indexes of recently used scopes: loaded on demand, kept current from the change log, and bounded in size.

import { getHeapStatistics } from "node:v8";
import { and, gt, inArray } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import type { Log } from "../../base/log.ts";
import type { MemorySettings } from "../../base/settings/memory.ts";
import { TimeSlicer } from "../../base/time-slicer.ts";
import type { Db } from "../../store/database.ts";
import { memories } from "../../store/schema/memory.ts";
import type { ExactScope, Memory, MemoryScope } from "../memory.ts";
import { MemoryIndex } from "../search/index.ts";
import type { MemoryChangeLog, MemoryLogEntry } from "./changes.ts";
import { Presence, scopesIn } from "./presence.ts";
import { keyOf, type Loaded, loadMemories, STEP, within } from "./rows.ts";

export interface Update {
  loaded: Loaded[];
  retired: string[];
}

/** The characters of an update that is applied in one go. */
const SMALL = 16_000;
/** What a memory costs besides its text, in characters. */
const OVERHEAD = 50;

/** Retiring comes first, so old and new are never both there. */
const stepsOf = ({ loaded, retired }: Update): (string | Loaded)[] => [...retired, ...loaded];

function take(index: MemoryIndex, step: string | Loaded): void {
  if (typeof step === "string") index.retire(step);
  else index.add(step.memory, step.vector);
}

function applyIfSmall(index: MemoryIndex, update: Update): boolean {
  const steps = stepsOf(update);
  let characters = 0;
  for (const step of steps) {
    const memory = typeof step === "string" ? index.get(step)?.memory : step.memory;
    characters += OVERHEAD + (memory?.content.length ?? 0);
  }
  if (characters > SMALL) return false;
  for (const step of steps) take(index, step);
  return true;
}

export async function apply(index: MemoryIndex, update: Update, slicer: TimeSlicer): Promise<void> {
  for (const step of stepsOf(update)) {
    if (slicer.due) await slicer.rest();
    take(index, step);
  }
}

export interface Watcher {
  changed(change: { written: Memory[]; retired: string[] }): void;
  /** There were changes of which it will never hear. */
  missed(): void;
}

interface Loading {
  index: Promise<MemoryIndex>;
  /** What changed while its pages were being read. */
  missed: Update[];
}

interface Deps {
  db: Db;
  changes: MemoryChangeLog;
  settings: MemorySettings;
  log: Log;
}

/** The two indexes that hold a scope's memories: its own, and its whole collection's. */
const indexScopesOf = (scope: ExactScope): MemoryScope[] => [scope, { ...scope, all: true }];
const keysOf = (scope: ExactScope): string[] => indexScopesOf(scope).map(keyOf);

export class Indexes {
  readonly #deps: Deps;
  readonly #presence: Presence;
  readonly #cache: LRUCache<string, MemoryIndex>;
  readonly #loading = new Map<string, Loading>();
  readonly #watchers = new Map<string, Set<Watcher>>();
  readonly #empty = new MemoryIndex();

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#presence = new Presence(() => scopesIn(deps.db, memories));
    const { cache_mb } = deps.settings;
    const maxSize = cache_mb ? cache_mb * 2 ** 20 : Math.floor(getHeapStatistics().heap_size_limit / 4);
    // A scope larger than the whole cache is kept all the same, or every request would load it again.
    this.#cache = new LRUCache({ maxSize, sizeCalculation: ({ bytes }) => Math.min(bytes, Math.floor(0.9 * maxSize)) });
    deps.changes.follow((changes) => this.#follow(changes));
  }

  /** The current memories of a scope, for reading only. Ask again for each use: it costs about a microsecond. */
  async open(memoryScope: MemoryScope, key: string = keyOf(memoryScope)): Promise<MemoryIndex> {
    if (!this.#deps.changes.fresh) await this.#deps.changes.catchUp();
    if (!memoryScope.all && !this.#presence.mayHold(key)) return this.#empty;
    return this.#loading.get(key)?.index ?? this.#cache.get(key) ?? this.#load(memoryScope, key);
  }

  /** Hears of memories written, embedded or retired on any replica, once `open` shows them. Answers with the function that stops it. */
  watch(memoryScope: MemoryScope, watcher: Watcher): () => void {
    const key = keyOf(memoryScope);
    const watchers = this.#watchers.get(key) ?? new Set();
    this.#watchers.set(key, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(key);
    };
  }

  #load(memoryScope: MemoryScope, key: string): Promise<MemoryIndex> {
    const { db, changes, settings } = this.#deps;
    return this.#prepare(memoryScope, key, [], async () => {
      const index = new MemoryIndex();
      for (let after = "", more = true; more; ) {
        const page = await loadMemories(
          db,
          and(within(memories, memoryScope), gt(memories.id, after)),
          settings.embedding_model,
        );
        // Retired ones are dropped here: in the query, that would lead a planner with no statistics to a slow index.
        await apply(index, { loaded: page.filter(({ retired }) => !retired), retired: [] }, new TimeSlicer());
        after = page.at(-1)?.memory.id ?? "";
        more = page.length === STEP;
      }
      // Pages are read at different times, so one may hold a memory that a later one replaces.
      await changes.catchUp();
      return index;
    });
  }

  /** Requests for this scope wait until the index has been made and has caught up. Others do not. */
  #prepare(
    memoryScope: MemoryScope,
    key: string,
    missed: Update[],
    make: () => Promise<MemoryIndex>,
  ): Promise<MemoryIndex> {
    const read = async (): Promise<MemoryIndex> => {
      const index = await make();
      const slicer = new TimeSlicer();
      for (let update = missed.shift(); update; update = missed.shift()) await apply(index, update, slicer);
      if (this.#loading.get(key)?.missed !== missed) return this.open(memoryScope, key);
      this.#loading.delete(key);
      if (!index.sparse) this.#cache.set(key, index);
      return index;
    };
    const index = read().catch((error) => {
      if (this.#loading.get(key)?.missed === missed) this.#loading.delete(key);
      throw error;
    });
    this.#loading.set(key, { index, missed });
    return index;
  }

  async #follow(changes: MemoryLogEntry[]): Promise<void> {
    const wanted = (key: string): boolean => this.#cache.has(key) || this.#loading.has(key) || this.#watchers.has(key);
    const found = new Map<string, Loaded>();
    const ids = changes.flatMap((change) => {
      if (change.type !== "memories" && change.type !== "vectors") return [];
      if (!keysOf(change.scope).some(wanted)) return [];
      return change.type === "memories" ? change.written : change.ids;
    });
    for (let at = 0; at < ids.length; at += STEP) {
      const some = inArray(memories.id, ids.slice(at, at + STEP));
      const loaded = await loadMemories(this.#deps.db, some, this.#deps.settings.embedding_model);
      for (const each of loaded) found.set(each.memory.id, each);
    }
    const loadedOf = (some: string[]): Loaded[] => some.flatMap((id) => found.get(id) ?? []);

    const slicer = new TimeSlicer();
    for (const change of changes) {
      if (slicer.due) await slicer.rest();
      if (change.type === "reset") {
        this.#cache.clear();
        this.#loading.clear();
        this.#presence.reset();
        for (const watcher of [...this.#watchers.values()].flatMap((some) => [...some])) watcher.missed();
      } else if (change.type === "vectors") {
        const loaded = loadedOf(change.ids).filter(({ retired }) => !retired);
        this.#spread(change.scope, { loaded, retired: [] });
      } else if (change.type === "memories") {
        this.#presence.add(keyOf(change.scope));
        this.#spread(change.scope, { loaded: loadedOf(change.written), retired: change.retired });
      }
    }
  }

  #spread(scope: ExactScope, update: Update): void {
    for (const memoryScope of indexScopesOf(scope)) this.#update(memoryScope, update);
    for (const key of keysOf(scope)) this.#notify(key, update);
  }

  /** It does not wait for a large update, since every request waits when the log is not followed. */
  #update(memoryScope: MemoryScope, update: Update): void {
    const key = keyOf(memoryScope);
    this.#loading.get(key)?.missed.push(update);
    const index = this.#cache.peek(key);
    if (!index) return;
    // The cache measures a value only when it is new to it.
    this.#cache.delete(key);
    if (applyIfSmall(index, update)) {
      if (!index.sparse) this.#cache.set(key, index);
    } else {
      // After a failure, the next request loads it afresh.
      this.#prepare(memoryScope, key, [update], async () => index).catch(() => {});
    }
  }

  #notify(key: string, { loaded, retired }: Update): void {
    const written = loaded.filter((each) => !each.retired).map(({ memory }) => memory);
    for (const watcher of [...(this.#watchers.get(key) ?? [])]) {
      try {
        watcher.changed({ written, retired });
      } catch (err) {
        this.#deps.log.error({ err }, "a watcher of memories failed");
      }
    }
  }
}
