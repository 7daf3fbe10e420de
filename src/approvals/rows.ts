// Holds as they are stored, and how a vote or a release changes one.

import { and, eq, getTableColumns, isNotNull, isNull, ne, notExists, type SQL, sql } from "drizzle-orm";
import type { ToolCall } from "../base/calls.ts";
import type { BudgetUsage, Term } from "../base/conditions.ts";
import { notFound } from "../base/errors.ts";
import type { ProtocolName } from "../base/protocol.ts";
import type { Evidence, Reason, Verdict } from "../base/verdict.ts";
import { liveKeys } from "../identity/authenticator.ts";
import type { Writes } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import { cases, holds } from "../store/schema/approvals.ts";
import { releasedParts } from "../store/schema/parts.ts";
import { anyOf } from "../store/sql.ts";
import { eventRow } from "./events.ts";
import { type HoldChange, isLive, type VotingState } from "./state-machine.ts";

/** A `ToolCall` under the field names that every release has stored. */
export type StoredCall = Omit<ToolCall, "kind" | "native"> & { form: string; tool_call: ToolCall["native"] };

export const toStoredCall = ({ kind, native, ...call }: ToolCall): StoredCall => ({
  form: kind,
  tool_call: native,
  ...call,
});
export const fromStoredCall = ({ form, tool_call, ...call }: StoredCall): ToolCall => ({
  kind: form,
  native: tool_call,
  ...call,
});

/** What an approver needs to see. It is kept apart from the receipt, whose details may be erased first. */
export interface HeldCall {
  call: StoredCall;
  protocol?: ProtocolName;
  /** The position of its choice in the reply. */
  choice: number;
  reasons: Reason[];
  evidence: Evidence;
  budgets?: BudgetUsage[] | undefined;
  /** Of voting. Absent in the first. */
  round?: number;
  session_id: string | null;
  last_user_message: string;
  /** Whether the calls of its choice must all be approved before one is released. Release 0.1.0 did not store it. */
  together?: boolean;
  /** `of` is the hold that it took the place of, with its `terms`. `proposed` is the model's own text. */
  edit?: { of: string; by: string; terms: Term[]; proposed: string };
}

export interface StoredHold extends VotingState, Omit<typeof holds.$inferSelect, keyof VotingState> {
  verdict: Verdict;
  call: HeldCall;
}

/** All but the call, which may be large. */
export type BareHold = Omit<StoredHold, "call">;

export const isLapsed: SQL<boolean> = sql`${holds.expires_at} <= clock_timestamp()`;

const readAt = sql`clock_timestamp()`.mapWith(holds.created_at);

export const holdColumns = { ...getTableColumns(holds), lapsed: isLapsed, read_at: readAt };

export const choiceIdOf = ({ case_id, call }: StoredHold): string => `${case_id}_${call.choice}`;

/** The id by which requests know its call, however often that is edited. */
export const firstIdOf = ({ id, original_id }: BareHold): string => original_id ?? id;

/** The ids to announce once these change. A request that waits watches the first id, and a reader the latest. */
export const watchedIds = (changed: BareHold[]): string[] => changed.flatMap((hold) => [hold.id, firstIdOf(hold)]);

export const inCallOrder = (a: BareHold, b: BareHold): number => (firstIdOf(a) < firstIdOf(b) ? -1 : 1);

export const voterKeys = (held: BareHold[]): string[] => held.flatMap(({ votes }) => votes.map(({ key_id }) => key_id));

export const liveVoterKeys = (db: Db, held: BareHold[]): Promise<Set<string>> => liveKeys(db, voterKeys(held));

export const voterGroups = (terms: Term[]): string[] => [...new Set(terms.map(({ group }) => group ?? ""))];

export const withIds = (tenant: string, ids: string[]): SQL | undefined =>
  and(eq(holds.tenant, tenant), anyOf(holds.id, ids));

/** Oldest first. */
export async function selectHolds(db: Db, which: SQL | undefined): Promise<StoredHold[]> {
  return (await db.select(holdColumns).from(holds).where(which).orderBy(holds.id)) as StoredHold[];
}

/**
 * Locks the holds, and all others of their cases, since a change to one may block the rest. It is one statement in
 * the order of ids, so that transactions which begin with it cannot deadlock.
 */
export async function lockHolds(tx: Db, which: SQL | undefined): Promise<void> {
  const theirCases = sql`${holds.case_id} = any(array(${tx.select({ id: holds.case_id }).from(holds).where(which)}))`;
  await tx.select({ id: holds.id }).from(holds).where(theirCases).orderBy(holds.id).for("update");
}

/** In the order of `ids`. With `lock`, nothing else can change them until the transaction ends. */
export async function readHolds(db: Db, tenant: string, ids: string[], lock = false): Promise<StoredHold[]> {
  const which = withIds(tenant, ids);
  // Locked first and read after, so that the clock is read when any wait for the lock is over.
  if (lock) await lockHolds(db, which);
  const byId = new Map((await selectHolds(db, which)).map((hold) => [hold.id, hold]));
  return ids.map((id) => {
    const hold = byId.get(id);
    if (!hold) throw notFound("hold", id);
    return hold;
  });
}

export async function readHold(db: Db, tenant: string, id: string, lock = false): Promise<StoredHold> {
  return (await readHolds(db, tenant, [id], lock))[0] as StoredHold;
}

/** The same holds, but the latest edit in the place of each that is superseded. */
export async function withEdits(db: Db, held: StoredHold[]): Promise<StoredHold[]> {
  const caseIds = held.filter(({ superseded_by }) => superseded_by).map(({ case_id }) => case_id);
  const edits = caseIds.length === 0 ? [] : await latestEdits(db, caseIds);
  return held.map((hold) => edits.find(({ original_id }) => original_id === firstIdOf(hold)) ?? hold);
}

export const latestEdits = (db: Db, caseIds: string[]): Promise<StoredHold[]> =>
  selectHolds(db, and(anyOf(holds.case_id, caseIds), isNotNull(holds.original_id), ne(holds.status, "superseded")));

/** A case has the whole conversation, so it goes with its last live hold. Retention drops those whose holds expire. */
async function dropUnusedCase(tx: Db, id: string): Promise<void> {
  const live = tx
    .select({ id: holds.id })
    .from(holds)
    .where(and(eq(holds.case_id, id), isNull(holds.finished_at)));
  const [dropped] = await tx
    .delete(cases)
    .where(and(eq(cases.id, id), notExists(live)))
    .returning({ id: cases.body_part });
  if (dropped?.id) await tx.insert(releasedParts).values({ id: dropped.id });
}

/** `hold` must be locked. Its event commits with it. */
export async function changeHold(
  tx: Db,
  writes: Writes,
  hold: StoredHold,
  change: HoldChange & Partial<Pick<StoredHold, "verdict" | "call" | "superseded_by">>,
): Promise<StoredHold> {
  const values = {
    ...change,
    voter_groups: voterGroups(change.terms ?? hold.terms),
    finished_at: isLive(change.status) ? null : hold.read_at,
  };
  await tx
    .update(holds)
    .set(values)
    .where(and(eq(holds.tenant, hold.tenant), eq(holds.id, hold.id)));
  if (values.finished_at) await dropUnusedCase(tx, hold.case_id);
  const changed = { ...hold, ...values };
  writes.rows.push(eventRow(changed, change.status === hold.status ? "voted" : change.status, hold.read_at));
  return changed;
}
