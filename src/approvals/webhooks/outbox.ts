// The events that one webhook is owed. They are kept in the database, so any replica delivers them, across restarts.

import { setTimeout as delay } from "node:timers/promises";
import { and, eq, getTableColumns, lte, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { digestOf } from "../../base/json/canonical.ts";
import type { Webhook } from "../../base/settings/operations.ts";
import type { Db } from "../../store/database.ts";
import { deliveries, events, webhookCursors } from "../../store/schema/approvals.ts";
import { eventRange, type StoredEvent } from "../events.ts";
import type { HoldNotifier } from "../notifier.ts";

const FILL = 1000;
/** Longer than an attempt can take. After a crash, another replica waits this long. */
export const LEASE_SECONDS = 15;
const LONGEST_BACKOFF_SECONDS = 3600;
/** Between batches that fail whole, so that a dead receiver costs little however many events it is owed. */
const PAUSE_MS = 1000;

/** By the database's clock. @internal */
export const inSeconds = (seconds: SQL | number): SQL => sql`now() + make_interval(secs => ${seconds})`;

/** In seconds: one, then two, four and so on. @internal */
export const backoffAfter = (failures: SQLWrapper): SQL =>
  sql`least(2 ^ least(${failures}, 20), ${LONGEST_BACKOFF_SECONDS})`;

/** @internal */
export const isUnpaused = (receiver: string): SQL =>
  sql`not exists (select from webhook_cursors where receiver = ${receiver} and paused_until > now())`;

export const receiverOf = ({ tenant, url }: Pick<Webhook, "tenant" | "url">): string =>
  digestOf(JSON.stringify([tenant, url]));

export type DeliveryOutcome = "idle" | "delivered" | "failed";

export class WebhookOutbox {
  readonly #db: Db;
  readonly #tenant: string;
  readonly #receiver: string;

  constructor(db: Db, { tenant, url }: Pick<Webhook, "tenant" | "url">) {
    this.#db = db;
    this.#tenant = tenant;
    this.#receiver = receiverOf({ tenant, url });
  }

  /** A new webhook is owed the events from now on. One that was gone is tried again. */
  async open(): Promise<void> {
    const cursor = { receiver: this.#receiver, event_id: (await eventRange(this.#db)).newest };
    await this.#db
      .insert(webhookCursors)
      .values(cursor)
      .onConflictDoUpdate({
        target: webhookCursors.receiver,
        set: { paused_until: sql`nullif(${webhookCursors.paused_until}, 'infinity')` },
      });
  }

  /** No replica takes an event for that long, up to an hour, or for `Infinity` until one of them starts. */
  async pause(seconds: number): Promise<void> {
    const until = Number.isFinite(seconds) ? inSeconds(Math.min(seconds, LONGEST_BACKOFF_SECONDS)) : sql`'infinity'`;
    await this.#db
      .update(webhookCursors)
      .set({ paused_until: sql`greatest(${webhookCursors.paused_until}, ${until})` })
      .where(eq(webhookCursors.receiver, this.#receiver));
  }

  /** Calls `deliver`, which must not throw, whenever there may be work, until `signal` aborts. */
  async serve(notifier: HoldNotifier, signal: AbortSignal, deliver: () => Promise<DeliveryOutcome>): Promise<void> {
    const watch = notifier.watch(this.#tenant);
    signal.addEventListener("abort", watch.wake);
    while (!signal.aborted) {
      const outcome = await deliver();
      if (outcome === "idle") await watch.next();
      if (outcome === "failed") await delay(PAUSE_MS, undefined, { signal }).catch(() => {});
    }
    watch.close();
  }

  /** Queues the events that came after the cursor. */
  async fill(): Promise<void> {
    await this.#db.execute(sql`
      with mark as (select event_id from webhook_cursors where receiver = ${this.#receiver} for update skip locked),
      queued as (
        insert into webhook_deliveries (receiver, event_id, attempts, due_at)
        select ${this.#receiver}, id, 0, created_at from events
        where tenant = ${this.#tenant} and id > (select event_id from mark) order by id limit ${FILL}
        returning event_id)
      update webhook_cursors set event_id = (select max(event_id) from queued)
      where receiver = ${this.#receiver} and exists (select from queued)`);
  }

  /** Takes some that are due, oldest first. */
  async take(limit: number): Promise<StoredEvent[]> {
    const unpaused = isUnpaused(this.#receiver);
    const due = this.#db
      .select({ id: deliveries.event_id })
      .from(deliveries)
      .where(and(eq(deliveries.receiver, this.#receiver), lte(deliveries.due_at, sql`now()`), unpaused))
      .orderBy(deliveries.due_at, deliveries.event_id)
      .limit(limit)
      .for("update", { skipLocked: true });
    const taken = await this.#db
      .update(deliveries)
      .set({ due_at: inSeconds(LEASE_SECONDS) })
      .from(events)
      .where(and(this.#among(sql`array${due}`), eq(events.id, deliveries.event_id)))
      .returning(getTableColumns(events));
    return taken.sort((a, b) => a.id - b.id);
  }

  /** Queued or not. */
  async backlog(): Promise<number> {
    const { rows } = await this.#db.execute<{ owed: string }>(sql`
      select (select count(*) from webhook_deliveries where receiver = ${this.#receiver}) + count(*) as owed from events
      where tenant = ${this.#tenant} and id > (select event_id from webhook_cursors where receiver = ${this.#receiver})`);
    return Number(rows[0]?.owed);
  }

  async delivered(ids: number[]): Promise<void> {
    if (ids.length > 0) await this.#db.delete(deliveries).where(this.#among(sql.param(ids)));
  }

  /** They are due again in a second, then two, four and so on. */
  async failed(ids: number[]): Promise<void> {
    if (ids.length === 0) return;
    const backoff = backoffAfter(deliveries.attempts);
    await this.#db
      .update(deliveries)
      .set({ attempts: sql`${deliveries.attempts} + 1`, due_at: inSeconds(backoff) })
      .where(this.#among(sql.param(ids)));
  }

  #among(ids: SQLWrapper): SQL | undefined {
    return and(eq(deliveries.receiver, this.#receiver), sql`${deliveries.event_id} = any(${ids}::bigint[])`);
  }
}
