// The receipts that one webhook is owed. It follows the ledger's tail, so a commit does nothing for it.

import { and, eq, lte, sql } from "drizzle-orm";
import { countReceiptsAfter, endOfLedger, readTail, type TailEntry } from "../../receipts/tail.ts";
import type { Db } from "../../store/database.ts";
import { receiptCursors } from "../../store/schema/tail.ts";
import { backoffAfter, inSeconds, isUnpaused, LEASE_SECONDS } from "./outbox.ts";

/** The ledger is never cut short, so a receiver that stays away must not make each scrape slower without end. */
const MAX_COUNTED = 100_000;

export class ReceiptOutbox {
  readonly #db: Db;
  readonly #tenant: string;
  readonly #receiver: string;

  constructor(db: Db, tenant: string, receiver: string) {
    this.#db = db;
    this.#tenant = tenant;
    this.#receiver = receiver;
  }

  /** A new webhook is owed the receipts from now on. */
  async open(): Promise<void> {
    const entry_id = (await endOfLedger(this.#db, this.#tenant)) ?? "";
    const cursor = { receiver: this.#receiver, entry_id, attempts: 0, due_at: inSeconds(-1) };
    await this.#db.insert(receiptCursors).values(cursor).onConflictDoNothing();
  }

  async backlog(): Promise<number> {
    const [reached] = await this.#db
      .select({ after: receiptCursors.entry_id })
      .from(receiptCursors)
      .where(eq(receiptCursors.receiver, this.#receiver));
    return countReceiptsAfter(this.#db, this.#tenant, reached?.after ?? "", MAX_COUNTED);
  }

  /**
   * Offers the next receipts together, unless another replica is doing so. `send` answers whether one was accepted,
   * and the cursor stops before the first that was not. Answers whether more may be due at once.
   */
  async deliver(limit: number, send: (receipt: TailEntry) => Promise<boolean>): Promise<boolean> {
    const db = this.#db;
    const { receiver, entry_id, attempts, due_at } = receiptCursors;
    const own = eq(receiver, this.#receiver);
    const isDue = lte(due_at, sql`now()`);
    const [due] = await db
      .select({ after: entry_id })
      .from(receiptCursors)
      .where(and(own, isDue, isUnpaused(this.#receiver)));
    if (!due) return false;
    const { items } = await readTail(db, this.#tenant, { after: due.after, limit });
    if (items.length === 0) return false;
    const unmoved = and(own, eq(entry_id, due.after));
    const leased = await db
      .update(receiptCursors)
      .set({ due_at: inSeconds(LEASE_SECONDS) })
      .where(and(unmoved, isDue))
      .returning({ receiver });
    if (leased.length === 0) return false;

    const accepted = await Promise.all(items.map((entry) => entry.kind !== "receipt" || send(entry)));
    const failed = accepted.indexOf(false);
    const reached = (failed < 0 ? items : items.slice(0, failed)).at(-1)?.cursor ?? due.after;
    const failures = failed === 0 ? sql`${attempts}` : sql`0`;
    const next =
      failed < 0
        ? { attempts: 0, due_at: inSeconds(-1) }
        : { attempts: sql`${failures} + 1`, due_at: inSeconds(backoffAfter(failures)) };
    await db
      .update(receiptCursors)
      .set({ entry_id: reached, ...next })
      .where(unmoved);
    return failed < 0;
  }
}
