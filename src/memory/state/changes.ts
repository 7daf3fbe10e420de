// The log of changes to memory. Every write appends to it, and every replica follows it.

import { gt, max, sql } from "drizzle-orm";
import { CountersignError } from "../../base/errors.ts";
import { batched } from "../../store/batch.ts";
import type { Bus } from "../../store/bus.ts";
import type { Database, Db } from "../../store/database.ts";
import { memoryChanges } from "../../store/schema/memory.ts";
import { exclusively } from "../../store/sql.ts";
import type { ExactScope, Owner } from "../memory.ts";

export type MemoryLogEntry =
  | { type: "memories"; scope: ExactScope; written: string[]; retired: string[] }
  | { type: "vectors"; scope: ExactScope; ids: string[] }
  | { type: "feedback"; scope: ExactScope }
  | { type: "outcomes"; scope: ExactScope }
  | { type: "erasure"; owner: Owner; at: number }
  /** Following has begun, or changes were swept before they were read: nothing cached can be trusted. */
  | { type: "reset" };

const CHANNEL = "memory";
const FRESH_MS = 900;
const PAGE = 100;
const MAX_WAITING = 5000;

export class MemoryChangeLog {
  /** Resolves once all that was committed before the call has reached the followers. */
  readonly catchUp: () => Promise<void>;
  readonly #database: Database;
  readonly #bus: Bus;
  readonly #followers: ((changes: MemoryLogEntry[]) => void | Promise<void>)[] = [];
  #position: number | undefined;
  #readAt = Number.NEGATIVE_INFINITY;
  #lastWrite: Promise<unknown> = Promise.resolve();
  readonly #queues = new Map<string, { last: Promise<unknown>; waiting: number }>();

  constructor(database: Database, bus: Bus) {
    this.#database = database;
    this.#bus = bus;
    this.catchUp = batched<void, void>(() => this.#read().then(() => []));
    // A failure shows at the next poll.
    bus.subscribe(CHANNEL, () => this.catchUp().catch(() => {}));
  }

  /** Whether the followers are less than a second behind the database. */
  get fresh(): boolean {
    return performance.now() - this.#readAt < FRESH_MS;
  }

  follow(follower: (changes: MemoryLogEntry[]) => void | Promise<void>): void {
    this.#followers.push(follower);
  }

  /**
   * Runs `work` in a transaction, with no other write to memory beside it, and logs what it pushes to `changes`.
   * Writes wait their turn here rather than in the database, where each would hold a connection that receipts need.
   * Tenants take turns, so a write waits for at most one write of each other tenant. Work that tenants share,
   * such as a batch of single inserts, names none.
   */
  async commit<T>(work: (tx: Db, changes: MemoryLogEntry[]) => Promise<T>, tenant = ""): Promise<T> {
    const queue = this.#queues.get(tenant) ?? { last: Promise.resolve(), waiting: 0 };
    if (queue.waiting >= MAX_WAITING)
      throw new CountersignError("overloaded", "Too many writes to memory are waiting.");
    queue.waiting++;
    this.#queues.set(tenant, queue);
    const write = queue.last
      .then(() => this.#inTurn(work))
      .finally(() => --queue.waiting === 0 && this.#queues.delete(tenant));
    queue.last = write.catch(() => {});
    const result = await write;
    this.#bus.publish(CHANNEL, "");
    // The write is durable whatever happens now, so its caller gets no error. Readers must catch up first.
    await this.catchUp().catch(() => {
      this.#readAt = Number.NEGATIVE_INFINITY;
    });
    return result;
  }

  /** The last position stays, so that positions go on. Its changes do not, since they may name an erased end user. */
  async sweep(): Promise<void> {
    const reset = JSON.stringify([{ type: "reset" }] satisfies MemoryLogEntry[]);
    const old = sql`created_at < now() - interval '10 minutes'`;
    const last = sql`(select max(position) from memory_changes)`;
    await this.#database.db.execute(sql`
      with swept as (delete from memory_changes where ${old} and position < ${last})
      update memory_changes set changes = ${reset} where ${old} and position = ${last} and changes <> ${reset}`);
  }

  #inTurn<T>(work: (tx: Db, changes: MemoryLogEntry[]) => Promise<T>): Promise<T> {
    const write = this.#lastWrite.then(() => this.#write(work));
    this.#lastWrite = write.catch(() => {});
    return write;
  }

  #write<T>(work: (tx: Db, changes: MemoryLogEntry[]) => Promise<T>): Promise<T> {
    return this.#database.transaction(async (tx) => {
      await exclusively(tx, "memory");
      const changes: MemoryLogEntry[] = [];
      const result = await work(tx, changes);
      const position = sql`(select coalesce(max(position), 0) + 1 from memory_changes)`;
      if (changes.length > 0) await tx.insert(memoryChanges).values({ position, changes, created_at: sql`now()` });
      return result;
    });
  }

  async #read(): Promise<void> {
    const { db } = this.#database;
    for (;;) {
      const started = performance.now();
      if (this.#position === undefined) {
        const [last] = await db.select({ position: max(memoryChanges.position) }).from(memoryChanges);
        await this.#tell([{ type: "reset" }]);
        this.#position = last?.position ?? 0;
      }
      const rows = await db
        .select({ position: memoryChanges.position, changes: memoryChanges.changes })
        .from(memoryChanges)
        .where(gt(memoryChanges.position, this.#position))
        .orderBy(memoryChanges.position)
        .limit(PAGE);
      if (rows[0] && rows[0].position !== this.#position + 1) await this.#tell([{ type: "reset" }]);
      if (rows[0]) await this.#tell(rows.flatMap(({ changes }) => changes as MemoryLogEntry[]));
      this.#position = rows.at(-1)?.position ?? this.#position;
      if (rows.length === PAGE) continue;
      this.#readAt = started;
      return;
    }
  }

  async #tell(changes: MemoryLogEntry[]): Promise<void> {
    for (const follower of this.#followers) await follower(changes);
  }
}
