// Reads holds: one, a page, or some once they are decided.

import { and, eq, sql } from "drizzle-orm";
import { alias } from "drizzle-orm/pg-core";
import { notFound } from "../base/errors.ts";
import type { Caller } from "../identity/caller.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { boundedPageOf, type Page, pageOf, readInTurn } from "../store/page.ts";
import { holds } from "../store/schema/approvals.ts";
import { anyOf } from "../store/sql.ts";
import type { HoldNotifier } from "./notifier.ts";
import { type HoldState, stateOf, statesOf } from "./open.ts";
import { type HeldCall, isLapsed, liveVoterKeys, readHolds, type StoredHold, withEdits, withIds } from "./rows.ts";
import { findHolds, type HoldQuery, type ProgressQuery, readsAllHolds } from "./search.ts";
import { isLive, type Status, statusOf } from "./state-machine.ts";
import { type Hold, type HoldProgress, holdOf, progressOf } from "./view.ts";

/** How long to wait, and what ends the wait early. */
export interface Deadline {
  until: number;
  signal: AbortSignal;
}

const asked = alias(holds, "asked");

export class HoldReader {
  readonly #db: Db;
  readonly #notifier: HoldNotifier;
  readonly #statuses: (wanted: { tenant: string; ids: string[] }) => Promise<Status[]>;

  constructor(db: Db, notifier: HoldNotifier) {
    this.#db = db;
    this.#notifier = notifier;
    // Thousands of requests may be waiting, and each polls.
    this.#statuses = batched(async (wanted) => {
      const tenants = [...new Set(wanted.map(({ tenant }) => tenant))];
      const ids = wanted.flatMap(({ ids }) => ids);
      const rows = await db
        .select({ id: asked.id, status: holds.status, lapsed: isLapsed })
        .from(asked)
        .innerJoin(
          holds,
          and(eq(holds.tenant, asked.tenant), eq(holds.id, sql`coalesce(${asked.superseded_by}, ${asked.id})`)),
        )
        .where(and(anyOf(asked.tenant, tenants), anyOf(asked.id, ids)));
      const found = new Map(rows.map(({ id, status, lapsed }) => [id, statusOf({ status: status as Status, lapsed })]));
      return wanted.map(({ ids }) => ids.map((id) => found.get(id) ?? "expired"));
    });
  }

  /** With a `deadline`, it waits while the hold is pending, and answers with its latest edit if it has one. */
  async get(reader: Caller, id: string, deadline?: Deadline): Promise<Hold> {
    const db = this.#db;
    const { tenant } = reader;
    const [found] = await db
      .select({ principal: holds.principal, bytes: sql<number>`octet_length(${holds.call})` })
      .from(holds)
      .where(and(eq(holds.tenant, tenant), eq(holds.id, id)));
    if (!found || (!readsAllHolds(reader) && found.principal !== reader.principal)) throw notFound("hold", id);
    if (deadline) await this.decided(tenant, [id], deadline);
    return readInTurn(db, tenant, found.bytes, async () => {
      const read = await readHolds(db, tenant, [id]);
      const [hold] = (deadline ? await withEdits(db, read) : read) as [StoredHold];
      return holdOf(hold, reader, await liveVoterKeys(db, [hold]));
    });
  }

  async list(reader: Caller, query: HoldQuery): Promise<Page<Hold>> {
    const { found, keys } = await findHolds(this.#db, reader, query);
    const { items, next_cursor, bytes } = boundedPageOf(found, query.limit);
    const ids = items.map(({ id }) => id);
    const rows = await readInTurn(this.#db, reader.tenant, bytes, () =>
      this.#db.select({ id: holds.id, call: holds.call }).from(holds).where(withIds(reader.tenant, ids)),
    );
    const calls = new Map(rows.map(({ id, call }) => [id, call as HeldCall]));
    const read = items.flatMap((hold) => {
      const call = calls.get(hold.id);
      return call ? holdOf({ ...hold, call }, reader, keys) : [];
    });
    return { items: read.filter(({ choice_id }) => choice_id === (query.choice_id ?? choice_id)), next_cursor };
  }

  async progress(reader: Caller, query: ProgressQuery): Promise<Page<HoldProgress>> {
    const { found, keys } = await findHolds(this.#db, reader, query);
    return pageOf(found, query.limit, (hold) => progressOf(hold, keys));
  }

  /** By id, for those that still exist. */
  async states(tenant: string, ids: string[]): Promise<Map<string, HoldState>> {
    const { id, status, expires_at, votes } = holds;
    // A call may be large, and only a blocked one is needed.
    const blocked = sql`case when ${status} = 'blocked' then ${holds.call} end`.mapWith(holds.call);
    const rows = await this.#db
      .select({ id, status, expires_at, votes, lapsed: isLapsed, blocked })
      .from(holds)
      .where(withIds(tenant, ids));
    const superseded = rows.filter((hold) => hold.status === "superseded").map((hold) => hold.id);
    const edited =
      superseded.length === 0 ? [] : await statesOf(this.#db, await readHolds(this.#db, tenant, superseded));
    const states = new Map<string, HoldState>(
      rows.map(({ blocked, ...hold }) => {
        const state = stateOf(hold as Parameters<typeof stateOf>[0]);
        return [hold.id, blocked ? { ...state, blockedBy: (blocked as HeldCall).reasons } : state];
      }),
    );
    for (const state of edited) states.set(state.id, state);
    return states;
  }

  /**
   * Waits until all are approved and `mayTake` agrees, which gives true, or until one can no longer be approved or
   * the deadline passes.
   */
  async decided(tenant: string, ids: string[], deadline: Deadline, mayTake?: () => Promise<boolean>): Promise<boolean> {
    const { until, signal } = deadline;
    const watch = this.#notifier.watch(tenant, ids);
    signal.addEventListener("abort", watch.wake);
    try {
      for (;;) {
        const statuses = await this.#statuses({ tenant, ids });
        if (statuses.every((status) => status === "approved") && (!mayTake || (await mayTake()))) return true;
        if (!statuses.every(isLive) || signal.aborted || this.#notifier.draining || Date.now() >= until) return false;
        await watch.next(until - Date.now());
      }
    } finally {
      signal.removeEventListener("abort", watch.wake);
      watch.close();
    }
  }
}
