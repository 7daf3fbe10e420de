// The one writer of the ledger, by group commit: writes that arrive during a commit share the next one and its sync.

import { setImmediate } from "node:timers/promises";
import { CountersignError } from "../base/errors.ts";
import type { Database, Db } from "../store/database.ts";
import { asStoreError, isRefusal } from "../store/failure.ts";
import { insertRows, type Row } from "../store/insert.ts";
import { storeParts } from "../store/parts.ts";
import { Chains, type Entry } from "./chain.ts";
import type { Signer } from "./signer.ts";

/** Entries and rows that commit together or not at all. */
export interface Writes {
  entries: Entry[];
  rows: Row[];
}

interface Turn {
  writes: Writes;
  /** A transaction that reads and locks first, and adds to `writes`. It runs alone. */
  work?: (tx: Db) => Promise<void>;
  resolve(): void;
  reject(error: unknown): void;
}

const MAX_BATCH = 256;
/** Characters of inputs, conversations and replies in a batch. The other texts of a call are about as long as its input. */
export const MAX_BATCH_TEXT = 4_000_000;

function textIn({ entries, rows }: Writes): number {
  let size = 0;
  for (const { input } of entries) size += input?.length ?? 0;
  for (const { values, parts } of rows) {
    size += parts?.at(-1)?.characters ?? 0;
    for (const column in values) size += typeof values[column] === "string" ? values[column].length : 0;
  }
  return size;
}

export class Ledger {
  readonly #database: Database;
  readonly #chains: Chains;
  readonly #maxPending: number;
  readonly #queue: Turn[] = [];
  /** Requests that wait outside the queue, to share a transaction. */
  #outside = 0;
  #draining: Promise<void> | undefined;

  constructor(database: Database, signer: Signer, maxPending: number) {
    this.#database = database;
    this.#chains = new Chains(signer);
    this.#maxPending = maxPending;
  }

  get pending(): number {
    return this.#queue.length + this.#outside;
  }

  /** Resolves once the writes are durable. */
  async commit(writes: Writes): Promise<void> {
    if (writes.entries.length === 0 && writes.rows.length === 0) return;
    this.#checkRoom();
    await this.#enqueue(writes);
  }

  /** Counts a request as pending until `wait` ends. Its transactions are then `counted`, and are not refused. */
  async counting(wait: () => Promise<void>): Promise<void> {
    this.#checkRoom();
    this.#outside++;
    try {
      await wait();
    } finally {
      this.#outside--;
    }
  }

  /** Runs `work` in a transaction and commits what it pushed to `writes`. Every other write waits, so keep it short. */
  async transact<T>(work: (tx: Db, writes: Writes) => Promise<T>, { counted = false } = {}): Promise<T> {
    if (!counted) this.#checkRoom();
    const writes: Writes = { entries: [], rows: [] };
    let result: T | undefined;
    await this.#enqueue(writes, async (tx) => {
      result = await work(tx, writes);
    });
    return result as T;
  }

  async close(): Promise<void> {
    await this.#draining;
  }

  #checkRoom(): void {
    if (this.pending < this.#maxPending) return;
    throw new CountersignError("overloaded", "Too many writes await the database (limits.pending_commits).");
  }

  #enqueue(writes: Writes, work?: Turn["work"]): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ writes, work, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  async #drain(): Promise<void> {
    do {
      // Lets the last batch's replies leave, and more writes gather.
      await setImmediate();
      await this.#settle(this.#nextBatch());
    } while (this.#queue.length > 0);
    this.#draining = undefined;
  }

  #nextBatch(): Turn[] {
    let count = 0;
    let size = 0;
    for (const { work, writes } of this.#queue) {
      if (work || count === MAX_BATCH || size > MAX_BATCH_TEXT) break;
      size += textIn(writes);
      count++;
    }
    return this.#queue.splice(0, Math.max(count, 1));
  }

  async #settle(batch: Turn[]): Promise<void> {
    try {
      await this.#write(batch);
      for (const turn of batch) turn.resolve();
    } catch (error) {
      if (isRefusal(error) && batch.length > 1) {
        for (const turn of batch) await this.#settle([turn]);
        return;
      }
      const failure = asStoreError(error);
      // When the database is away, each of those waiting would sit out the same timeout in turn.
      const behind = failure && !isRefusal(error) ? this.#queue.splice(0) : [];
      for (const turn of [...batch, ...behind]) turn.reject(failure ?? error);
    }
  }

  async #write(batch: Turn[]): Promise<void> {
    const sealed: Entry[] = [];
    const seal = (): Row[] => {
      const rows: Row[] = [];
      for (const { writes } of batch) {
        for (const entry of writes.entries) {
          sealed.push(entry);
          rows.push(this.#chains.seal(entry));
        }
        for (const row of writes.rows) rows.push(row);
      }
      return rows;
    };
    const work = batch[0]?.work;
    try {
      const rows = work ? undefined : seal();
      if (rows && !rows.some(({ parts }) => parts?.length)) return await insertRows(this.#database.db, rows);
      await this.#database.transaction(async (tx) => {
        await work?.(tx);
        const all = rows ?? seal();
        await storeParts(tx, all);
        await insertRows(tx, all);
      });
    } catch (error) {
      this.#chains.abandon(sealed);
      throw error;
    }
  }
}
