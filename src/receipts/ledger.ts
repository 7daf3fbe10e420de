// The one writer of the ledger: by group commit, or in a transaction that reads first. Neither waits for the other.

import { setImmediate } from "node:timers/promises";
import { CountersignError } from "../base/errors.ts";
import { FairSemaphore } from "../base/fair-semaphore.ts";
import type { Database, Db } from "../store/database.ts";
import { asStoreError, isRefusal, sqlState } from "../store/failure.ts";
import { insertAtCommit, insertRows, type Row } from "../store/insert.ts";
import { storeParts } from "../store/parts.ts";
import { events } from "../store/schema/approvals.ts";
import { type Appender, Chains, type Entry } from "./chain.ts";
import type { Signer } from "./signer.ts";

/** Entries and rows that commit together or not at all. */
export interface Writes {
  entries: Entry[];
  rows: Row[];
}

interface Turn {
  writes: Writes;
  size: number;
  resolve(): void;
  reject(error: unknown): void;
}

const MAX_BATCH = 256;
/** Characters of inputs, conversations and replies in a batch. The other texts of a call are about as long as its input. */
export const MAX_BATCH_TEXT = 4_000_000;
/** Longer writes are committed apart from the others, which would wait for them. */
const LONG_TEXT = 256_000;
/** Leaves most of the database's connections to reads and to group commit. */
const TRANSACTIONS = { total: 4, perLane: 1 };

function textIn({ entries, rows }: Writes): number {
  let size = 0;
  for (const { input } of entries) size += input?.length ?? 0;
  for (const { values, parts } of rows) {
    size += parts?.at(-1)?.characters ?? 0;
    for (const column in values) size += typeof values[column] === "string" ? values[column].length : 0;
  }
  return size;
}

/** Writes that arrive during a commit share the next one and its sync. */
class GroupCommit {
  readonly #write: (batch: Writes[]) => Promise<void>;
  readonly queue: Turn[] = [];
  #draining = false;

  constructor(write: (batch: Writes[]) => Promise<void>) {
    this.#write = write;
  }

  add(writes: Writes, size: number): Promise<void> {
    return new Promise((resolve, reject) => {
      this.queue.push({ writes, size, resolve, reject });
      if (!this.#draining) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    do {
      // Lets the last batch's replies leave, and more writes gather.
      await setImmediate();
      await this.#settle(this.#nextBatch());
    } while (this.queue.length > 0);
    this.#draining = false;
  }

  #nextBatch(): Turn[] {
    let count = 0;
    let text = 0;
    for (const { size } of this.queue) {
      if (count === MAX_BATCH || text > MAX_BATCH_TEXT) break;
      text += size;
      count++;
    }
    return this.queue.splice(0, count);
  }

  async #settle(batch: Turn[]): Promise<void> {
    try {
      await this.#write(batch.map(({ writes }) => writes));
      for (const turn of batch) turn.resolve();
    } catch (error) {
      if (isRefusal(error) && batch.length > 1) {
        for (const turn of batch) await this.#settle([turn]);
        return;
      }
      const failure = asStoreError(error);
      // When the database is away, each of those waiting would sit out the same timeout in turn.
      const behind = failure && !isRefusal(error) ? this.queue.splice(0) : [];
      for (const turn of [...batch, ...behind]) turn.reject(failure ?? error);
    }
  }
}

type Work<T> = (tx: Db, writes: Writes) => Promise<T>;

export class Ledger {
  readonly #database: Database;
  readonly #chains: Chains;
  readonly #maxPending: number;
  readonly #short = new GroupCommit((batch) => this.#write(batch));
  readonly #long = new GroupCommit((batch) => this.#write(batch));
  /** Events take a lock that all replicas share. An allowed call has none, and never waits for it. */
  readonly #withEvents = new GroupCommit((batch) => this.#write(batch));
  readonly #transactions = new FairSemaphore(TRANSACTIONS);
  /** Requests that wait outside the queues, to share a transaction. */
  #outside = 0;
  #unfinished = 0;
  #onIdle: (() => void) | undefined;

  constructor(database: Database, signer: Signer, maxPending: number) {
    this.#database = database;
    this.#chains = new Chains(signer);
    this.#maxPending = maxPending;
  }

  get pending(): number {
    const grouped = this.#short.queue.length + this.#long.queue.length + this.#withEvents.queue.length;
    return grouped + this.#transactions.waiting + this.#outside;
  }

  /** Resolves once the writes are durable. */
  async commit(writes: Writes): Promise<void> {
    if (writes.entries.length === 0 && writes.rows.length === 0) return;
    this.#checkRoom();
    const size = textIn(writes);
    const plain = size > LONG_TEXT ? this.#long : this.#short;
    const group = writes.rows.some(({ table }) => table === events) ? this.#withEvents : plain;
    await this.#tracked(group.add(writes, size));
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

  /** Runs `work` in a transaction and commits what it pushed to `writes`. Others run beside it, so it must lock what it reads. */
  transact<T>(work: Work<T>): Promise<T> {
    return this.transactIn("", work);
  }

  /** As `transact`, for what callers can send many of. A lane's transactions run in turn, so name the tenant in it. */
  async transactIn<T>(lane: string, work: Work<T>, { counted = false } = {}): Promise<T> {
    if (!counted) this.#checkRoom();
    const alone = async (): Promise<T> => {
      const writes: Writes = { entries: [], rows: [] };
      const appender = this.#chains.appender();
      try {
        const result = await this.#database.transaction(async (tx) => {
          const done = await work(tx, writes);
          await insertWithParts(tx, rowsOf([writes], appender));
          return done;
        });
        appender.committed();
        return result;
      } catch (error) {
        const failure = asStoreError(error);
        // Those waiting would each sit out the same timeout. If the server answered, only this lane may be locked out.
        if (failure && !isRefusal(error)) this.#transactions.rejectWaiting(failure, sqlState(error) && lane);
        throw failure ?? error;
      }
    };
    return this.#tracked(this.#transactions.run(lane, alone));
  }

  async close(): Promise<void> {
    if (this.#unfinished === 0) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }

  #checkRoom(): void {
    if (this.pending < this.#maxPending) return;
    throw new CountersignError("overloaded", "Too many writes await the database (limits.pending_commits).");
  }

  async #tracked<T>(write: Promise<T>): Promise<T> {
    this.#unfinished++;
    try {
      return await write;
    } finally {
      if (--this.#unfinished === 0) this.#onIdle?.();
    }
  }

  async #write(batch: Writes[]): Promise<void> {
    const appender = this.#chains.appender();
    const rows = rowsOf(batch, appender);
    if (rows.some(({ parts }) => parts?.length)) await this.#database.transaction((tx) => insertWithParts(tx, rows));
    else await insertRows(this.#database.db, rows);
    appender.committed();
  }
}

function rowsOf(batch: Writes[], appender: Appender): Row[] {
  const rows: Row[] = [];
  for (const writes of batch) {
    for (const entry of writes.entries) rows.push(appender.seal(entry));
    for (const row of writes.rows) rows.push(row);
  }
  return rows;
}

async function insertWithParts(tx: Db, rows: Row[]): Promise<void> {
  await storeParts(tx, rows);
  await insertAtCommit(tx, rows);
}
