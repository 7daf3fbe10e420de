// The holds of one choice. Under `enforce` none is released unless all are approved, since the model's calls may depend on each other.

import { and, between, eq, isNull, not } from "drizzle-orm";
import { CountersignError } from "../base/errors.ts";
import type { Writes } from "../receipts/ledger.ts";
import type { ReceiptDetails } from "../receipts/receipt.ts";
import { receiptRow } from "../receipts/search.ts";
import type { Db } from "../store/database.ts";
import { holds } from "../store/schema/approvals.ts";
import { ledger } from "../store/schema/receipts.ts";
import { changeHold, choiceIdOf, inCallOrder, isLapsed, readHolds, type StoredHold, selectHolds } from "./rows.ts";
import { readSnapshots } from "./snapshot.ts";
import { statusOf } from "./state-machine.ts";

/** Release 0.1.0 stored no `together`, and set a join key only under `enforce`. */
const isHeldTogether = ({ call, join_key }: StoredHold): boolean => call.together ?? join_key !== null;

/**
 * In release 0.1.0, a call could join an older hold without the rest of its choice. Only the
 * request's receipts, which follow each other in their chain, say which hold each call got.
 */
async function holdsByReceipts(db: Db, hold: StoredHold, own: string[]): Promise<string[]> {
  const stored = (await readSnapshots(db, [hold.case_id])).get(hold.case_id);
  const count = stored?.calls[hold.call.choice]?.length ?? 0;
  if (count <= own.length) return own;
  const { chain = "", seq = 0 } = (await receiptRow(db, hold.tenant, hold.id)) ?? {};
  const first = seq - (stored?.proposals[hold.id]?.position ?? 0);
  const receipts = await db
    .select({ details: ledger.details })
    .from(ledger)
    .where(and(eq(ledger.tenant, hold.tenant), eq(ledger.chain, chain), between(ledger.seq, first, first + count - 1)))
    .orderBy(ledger.seq);
  const ids = receipts.flatMap(({ details }) => (details as ReceiptDetails | null)?.hold_id ?? []);
  if (ids.length === count) return ids;
  const message = `The calls that were made together with hold ${hold.id} are no longer known. Ask the model again.`;
  throw new CountersignError("invalid_state", message);
}

/** The holds that its request opened for its choice, or their latest edits, in the order of their calls. */
export async function openedWith(db: Db, hold: StoredHold): Promise<StoredHold[]> {
  return (await selectHolds(db, eq(holds.case_id, hold.case_id)))
    .filter(({ call, status }) => call.choice === hold.call.choice && status !== "superseded")
    .sort(inCallOrder);
}

/** The holds of its choice, itself included, in the order of their calls. */
export async function readChoice(db: Db, hold: StoredHold): Promise<StoredHold[]> {
  const own = await openedWith(db, hold);
  if (hold.call.together !== undefined || !isHeldTogether(hold)) return own;
  const ids = own.map(({ id }) => id);
  return readHolds(db, hold.tenant, await holdsByReceipts(db, hold, ids));
}

/** The other holds that must be approved before any of these is released. */
export async function readSiblings(db: Db, held: StoredHold[]): Promise<StoredHold[]> {
  const choices = new Map(held.filter(isHeldTogether).map((hold) => [choiceIdOf(hold), hold]));
  const found = new Map<string, StoredHold>();
  for (const hold of choices.values()) for (const each of await readChoice(db, hold)) found.set(each.id, each);
  for (const { id } of held) found.delete(id);
  return [...found.values()];
}

/** Blocks the live holds of the choice of `hold`, because `cause` will never run. Its case must be locked. Gives them as they were. */
export async function blockChoice(tx: Db, writes: Writes, hold: StoredHold, cause = hold): Promise<StoredHold[]> {
  if (!isHeldTogether(hold)) return [];
  const live = await selectHolds(tx, and(eq(holds.case_id, hold.case_id), isNull(holds.finished_at), not(isLapsed)));
  const siblings = live.filter(({ call }) => call.choice === hold.call.choice);
  const name = JSON.stringify(cause.call.call.name.slice(0, 100));
  const message = `the model made it together with ${name}, which is ${statusOf(cause)}`;
  for (const sibling of siblings) {
    const call = { ...sibling.call, reasons: [{ code: "blocked_with_choice", message }, ...sibling.call.reasons] };
    await changeHold(tx, writes, sibling, { status: "blocked", call });
  }
  return siblings;
}
