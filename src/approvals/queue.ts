// Reads holds: one, a page, or some once they are decided.

import { type Static, Type } from "@sinclair/typebox";
import { and, arrayOverlaps, desc, eq, inArray, lt, not, or, type SQL } from "drizzle-orm";
import { notFound } from "../errors.ts";
import { liveKeys } from "../identity/authenticator.ts";
import { type Caller, hasRole } from "../identity/caller.ts";
import { Closed, Name } from "../json/shape.ts";
import { searchableName } from "../receipts/receipt.ts";
import { anyOf } from "../store/any.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { type Page, PageQuery, pageOf } from "../store/page.ts";
import { holds } from "../store/schema/approvals.ts";
import type { Changes } from "./changes.ts";
import { isLive, type Status, statusOf } from "./machine.ts";
import { holdColumns, isLapsed, readHold, type StoredHold } from "./rows.ts";
import { ineligibility } from "./terms.ts";
import { choiceIdOf, type Hold, HoldStatus, holdOf } from "./view.ts";

export const HoldQuery = Closed({
  status: Type.Optional(HoldStatus),
  tool: Type.Optional(Name()),
  principal: Type.Optional(Name({ description: "The requester." })),
  choice_id: Type.Optional(Name({ description: "The calls that the model made together." })),
  mine: Type.Optional(Type.Boolean({ description: "Pending holds on which the reader can vote, and has not." })),
  ...PageQuery.properties,
});
export type HoldQuery = Static<typeof HoldQuery>;

/** How long to wait, and what ends the wait early. */
export interface Patience {
  until: number;
  ended: { readonly reason: unknown; onCancel(listener: () => void): () => void };
}

export const readsAllHolds = (caller: Caller): boolean => hasRole(caller, "approver", "auditor");

function inStatus(status: Status): SQL | undefined {
  if (isLive(status)) return and(eq(holds.status, status), not(isLapsed));
  if (status !== "expired") return eq(holds.status, status);
  return or(eq(holds.status, status), and(inArray(holds.status, ["pending", "approved"]), isLapsed));
}

const awaitsVoteOf = (voter: Caller, hold: StoredHold): boolean =>
  ineligibility(hold, voter) === undefined && !hold.votes.some(({ key_id }) => key_id === voter.key_id);

export class Queue {
  readonly #db: Db;
  readonly #changes: Changes;
  readonly #statuses: (wanted: { tenant: string; ids: string[] }) => Promise<Status[]>;

  constructor(db: Db, changes: Changes) {
    this.#db = db;
    this.#changes = changes;
    // Thousands of requests may be waiting, and each polls.
    this.#statuses = batched(async (wanted) => {
      const tenants = [...new Set(wanted.map(({ tenant }) => tenant))];
      const ids = wanted.flatMap(({ ids }) => ids);
      const rows = await db
        .select({ id: holds.id, status: holds.status, lapsed: isLapsed })
        .from(holds)
        .where(and(anyOf(holds.tenant, tenants), anyOf(holds.id, ids)));
      const found = new Map(rows.map(({ id, status, lapsed }) => [id, statusOf({ status: status as Status, lapsed })]));
      return wanted.map(({ ids }) => ids.map((id) => found.get(id) ?? "expired"));
    });
  }

  /** With `patience`, it waits while the hold is pending. */
  async get(reader: Caller, id: string, patience?: Patience): Promise<Hold> {
    let hold = await readHold(this.#db, reader.tenant, id);
    if (!readsAllHolds(reader) && hold.principal !== reader.principal) throw notFound("hold", id);
    if (patience && statusOf(hold) === "pending") {
      await this.decided(reader.tenant, [id], patience);
      hold = await readHold(this.#db, reader.tenant, id);
    }
    return holdOf(hold, reader, await this.#liveKeys([hold]));
  }

  async list(reader: Caller, query: HoldQuery): Promise<Page<Hold>> {
    const { status, tool, principal, choice_id, mine, limit } = query;
    if (mine && !hasRole(reader, "approver")) return { items: [], next_cursor: null };
    const matching = and(
      eq(holds.tenant, reader.tenant),
      readsAllHolds(reader) ? undefined : eq(holds.principal, reader.principal),
      status && inStatus(status),
      tool ? eq(holds.tool, searchableName(tool)) : undefined,
      principal ? eq(holds.principal, principal) : undefined,
      choice_id ? eq(holds.case_id, choice_id.replace(/_\d+$/, "")) : undefined,
      mine ? and(inStatus("pending"), arrayOverlaps(holds.voter_groups, ["", ...reader.groups])) : undefined,
    );
    const wanted = (hold: StoredHold): boolean =>
      (!mine || awaitsVoteOf(reader, hold)) && (!choice_id || choiceIdOf(hold) === choice_id);
    const found: StoredHold[] = [];
    for (let cursor = query.cursor; found.length <= limit; ) {
      const rows = (await this.#db
        .select(holdColumns)
        .from(holds)
        .where(and(matching, cursor ? lt(holds.id, cursor) : undefined))
        .orderBy(desc(holds.id))
        .limit(limit + 1)) as StoredHold[];
      found.push(...rows.filter(wanted));
      if (rows.length <= limit) break;
      cursor = rows.at(-1)?.id;
    }
    const keys = await this.#liveKeys(found);
    return pageOf(found, limit, (hold) => holdOf(hold, reader, keys));
  }

  /** Waits until all are approved, or one can no longer be, or patience ends. Answers whether all are approved. */
  async decided(tenant: string, ids: string[], { until, ended }: Patience): Promise<boolean> {
    const watch = this.#changes.watch(tenant, ids);
    const forget = ended.onCancel(watch.wake);
    try {
      for (;;) {
        const statuses = await this.#statuses({ tenant, ids });
        if (statuses.every((status) => status === "approved")) return true;
        if (!statuses.every(isLive) || ended.reason || this.#changes.draining || Date.now() >= until) return false;
        await watch.next(until - Date.now());
      }
    } finally {
      forget();
      watch.close();
    }
  }

  #liveKeys(read: StoredHold[]): Promise<Set<string>> {
    return liveKeys(
      this.#db,
      read.flatMap(({ votes }) => votes.map(({ key_id }) => key_id)),
    );
  }
}
