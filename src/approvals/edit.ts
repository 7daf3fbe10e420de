// Approves a call with other arguments. The edit is judged as a new call, and its hold takes the place of the old one.

import { and, eq } from "drizzle-orm";
import type { ToolCall } from "../base/calls.ts";
import { newId } from "../base/ids.ts";
import { sameJson } from "../base/json/canonical.ts";
import { readJson } from "../base/json/read.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Protocol } from "../base/protocol.ts";
import { lockKeys } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { readArguments } from "../judge/arguments.ts";
import { Counters } from "../judge/budgets/store.ts";
import { checkBudgets } from "../judge/budgets/usage.ts";
import { canBeApproved } from "../judge/doubts.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import { RECEIPT_PREFIX, type ReceiptDetails } from "../receipts/receipt.ts";
import { receiptRow } from "../receipts/search.ts";
import { secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { insertRows, row } from "../store/insert.ts";
import { holds } from "../store/schema/approvals.ts";
import { eventRow } from "./events.ts";
import type { HoldNotifier } from "./notifier.ts";
import { judgeAgain, type RejudgeDeps, type Rejudged } from "./rejudge.ts";
import {
  changeHold,
  firstIdOf,
  fromStoredCall,
  readHold,
  type StoredHold,
  toStoredCall,
  voterGroups,
  voterKeys,
  watchedIds,
} from "./rows.ts";
import { readSiblings } from "./siblings.ts";
import { afterEdit, afterSiblingEdit, editRefusal, refusedEdit, roundRefusal, type Vote } from "./state-machine.ts";
import { lifetimeSeconds } from "./terms.ts";
import { type Hold, holdOf } from "./view.ts";
import { castBy, type VoteRequest, vote, voteEntry } from "./vote.ts";

interface Deps extends RejudgeDeps {
  ledger: Ledger;
  notifier: HoldNotifier;
}

/**
 * Undefined if a call of its kind cannot carry `text`, which must be a JSON object. Where a protocol has arguments as an
 * object, the call's text is that object printed again.
 */
export function withArguments(protocol: Protocol, call: ToolCall, text: string): ToolCall | undefined {
  const value = readJson(text).value as JsonObject;
  const native = protocol.withArguments(call, text, value);
  const read = native && protocol.readCall(native);
  if (!native || !read || !sameJson(readJson(read.arguments).value, value)) return undefined;
  return { ...call, arguments: read.arguments, native, notes: [] };
}

function editedCall({ protocolOf, settings }: Deps, { call: held }: StoredHold, text: string): ToolCall {
  const { doubts } = readArguments(text, settings.limits);
  if (!doubts.every(canBeApproved)) throw refusedEdit(doubts);
  const call = withArguments(protocolOf(held.protocol), fromStoredCall(held.call), text);
  if (!call) throw refusedEdit([{ message: "a call of its kind cannot carry these arguments" }]);
  return call;
}

/** Filed as the old call's receipt is, so that search and erasure find both. */
async function receiptFor(tx: Db, old: StoredHold, judgement: Judgement): Promise<Entry> {
  const { tenant, principal, tool } = old;
  const earlier = await receiptRow(tx, tenant, old.id);
  const { protocol, request_id, requested_at, traceparent } = (earlier?.details ?? {}) as ReceiptDetails;
  const { id, verdict, subject } = judgement;
  const filed = { session_id: earlier?.session_id ?? undefined, user_id: earlier?.user_id ?? undefined };
  const details = { protocol, subject, hold_id: id, request_id, requested_at, traceparent, notes: [] };
  return entryOf(judgement, {
    tenant,
    kind: "receipt",
    claims: { principal, withheld: true, edit_of: old.id },
    search: { verdict, tool, principal, policy_key: subject.policy_key ?? undefined, ...filed },
    details: details satisfies Partial<ReceiptDetails>,
  });
}

/** It keeps the old hold's place among its siblings, and ends no later. */
function successorOf(old: StoredHold, judgement: Judgement, cast: Vote, keys: ReadonlySet<string>): StoredHold {
  const { id, verdict, call_digest, reasons, evidence, budgets } = judgement;
  const start = afterEdit(old, cast, judgement, keys);
  const edit = {
    of: old.id,
    by: cast.principal,
    terms: old.terms,
    proposed: old.call.edit?.proposed ?? old.call.call.arguments,
  };
  const end = secondsAfter(old.read_at, lifetimeSeconds([...old.terms, ...judgement.terms]));
  return {
    ...old,
    ...start,
    ...{ id, verdict, call_digest, original_id: firstIdOf(old) },
    ...{ join_key: null, join_basis: null, reuse_scope: null, reuse_of: null, standing_until: null },
    call: { ...old.call, call: toStoredCall(judgement.call), reasons, evidence, budgets, edit, round: 1 },
    voter_groups: voterGroups(start.terms),
    created_at: old.read_at,
    expires_at: new Date(Math.min(end.getTime(), old.expires_at.getTime())),
  };
}

async function supersede(tx: Db, writes: Writes, old: StoredHold, successor: StoredHold): Promise<void> {
  const superseded_by = successor.id;
  // First, since a case with no live hold is dropped.
  await insertRows(tx, [row(holds, successor)]);
  await tx
    .update(holds)
    .set({ superseded_by })
    .where(and(eq(holds.case_id, old.case_id), eq(holds.superseded_by, old.id)));
  await changeHold(tx, writes, old, { status: "superseded", superseded_by });
  writes.rows.push(eventRow(successor, successor.status, old.read_at));
}

/** Answers with the new hold. Arguments that are the held ones make it an ordinary vote. */
export async function voteWithEdit(
  deps: Deps,
  editor: Caller,
  id: string,
  request: VoteRequest & { arguments: string },
): Promise<Hold> {
  const { tenant } = editor;
  const read = await readHold(deps.db, tenant, id);
  if (request.arguments === read.call.call.arguments) return vote(deps, editor, id, request);
  const early = editRefusal(read, editor, request.call_digest);
  if (early) throw early;
  const call = editedCall(deps, read, request.arguments);
  const [{ judgement: ruled }] = (await judgeAgain(deps, [{ hold: read, id: newId(RECEIPT_PREFIX), call }])) as [
    Rejudged,
  ];

  const { hold, changed } = await deps.ledger.transactIn(`votes ${tenant}`, async (tx, writes) => {
    // Only read: the release charges them.
    const counters = await Counters.lock(tx, [{ tenant, charges: ruled.charges ?? [] }]);
    const judgement = checkBudgets(ruled, counters.reader(tenant));
    const old = await readHold(tx, tenant, id, true);
    const siblings = await readSiblings(tx, [old]);
    const keys = await lockKeys(tx, editor, voterKeys(siblings));
    const refusal = editRefusal(old, editor, request.call_digest) ?? roundRefusal(old, request.round);
    if (refusal) throw refusal;
    const cast = castBy(editor, request, old);
    const successor = successorOf(old, judgement, cast, keys);
    writes.entries.push(
      voteEntry(editor, old, { decision: "edit", status: "superseded", superseded_by: successor.id }),
      await receiptFor(tx, old, judgement),
      ...successor.votes.map(() => voteEntry(editor, successor, { decision: "approve", status: successor.status })),
    );
    await supersede(tx, writes, old, successor);
    for (const sibling of siblings) {
      const change = afterSiblingEdit(sibling, editor, keys);
      if (change) await changeHold(tx, writes, sibling, change);
    }
    return { hold: holdOf(successor, editor, keys), changed: watchedIds([old, ...siblings]) };
  });
  deps.notifier.announce(tenant, changed);
  return hold;
}
