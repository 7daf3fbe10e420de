// Lets a conversation that the provider keeps go on after a withheld call. The provider has the call, and neither its
// result nor the gateway's notice, so a later request that refers to that reply is given both. Nor has it any edit.

import { and, eq, lt } from "drizzle-orm";
import { type HoldState, statesOf } from "../approvals/open.ts";
import { selectHolds } from "../approvals/rows.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import type { CallRequest, Continuation, WithheldReply } from "../base/protocol.ts";
import type { Db } from "../store/database.ts";
import { holds } from "../store/schema/approvals.ts";
import { type WithheldCallIds, withheldReplies } from "../store/schema/continuations.ts";
import { anyOf } from "../store/sql.ts";
import { daysAgo, sweep } from "../store/sweep.ts";
import type { Advice } from "./advice.ts";
import { noticeOf, type WithheldCall } from "./notice.ts";
import { checkOwnIds } from "./provider-ids.ts";

/** As long as OpenAI keeps a response. */
const KEPT_DAYS = 30;
/** Bounds the look-up that one request can cause. */
const MAX_REPLIES = 50;
/** For a call whose hold has been erased. */
const BARE_NOTICE = "The gateway withheld a tool call.";

export const differsAtProvider = ({ withheld, edit_of }: Advice["calls"][number]): boolean =>
  withheld || edit_of !== undefined;

function withheldIdsOf({ calls, held }: Advice): WithheldCallIds {
  const types = new Map(held.map(({ receipt_id, tool_call }) => [receipt_id, tool_call.type]));
  return calls.filter(differsAtProvider).map(({ receipt_id, tool_call_id, hold_id, edit_of }) => {
    return { id: tool_call_id, type: types.get(receipt_id) ?? null, hold_id: (edit_of ?? hold_id) as string };
  });
}

export async function recordWithheld(db: Db, tenant: string, key: string, advice: Advice): Promise<void> {
  const row = { calls: withheldIdsOf(advice), last_attempt: null };
  await db
    .insert(withheldReplies)
    .values({ tenant, key, ...row })
    .onConflictDoUpdate({ target: [withheldReplies.tenant, withheldReplies.key], set: row });
}

/** Has a request that names the reply under `key` go on from the provider's reply `id` instead. */
export async function recordLastAttempt(
  db: Db,
  tenant: string,
  key: string,
  id: string,
  advice: Advice,
): Promise<void> {
  await db
    .update(withheldReplies)
    .set({ last_attempt: { id, calls: withheldIdsOf(advice) } })
    .where(and(eq(withheldReplies.tenant, tenant), eq(withheldReplies.key, key)));
}

/** The notices tell of each hold as it is now. */
async function readWithheld(db: Db, tenant: string, keys: string[]): Promise<Map<string, WithheldReply>> {
  if (keys.length === 0) return new Map();
  const wanted = and(eq(withheldReplies.tenant, tenant), anyOf(withheldReplies.key, keys.slice(-MAX_REPLIES)));
  const rows = await db.select().from(withheldReplies).where(wanted);
  const ids = rows
    .flatMap(({ calls, last_attempt }) => [...calls, ...(last_attempt?.calls ?? [])])
    .map(({ hold_id }) => hold_id);
  const found = ids.length === 0 ? [] : await selectHolds(db, and(eq(holds.tenant, tenant), anyOf(holds.id, ids)));
  const states = await statesOf(db, found);
  const byId = new Map(
    found.map((hold, at): [string, WithheldCall] => {
      const { call, reasons } = hold.call;
      return [hold.id, { name: call.name, verdict: hold.verdict, reasons, hold: states[at] as HoldState }];
    }),
  );
  const noticeFor = (calls: { hold_id: string }[]): string => {
    const known = calls.flatMap(({ hold_id }) => byId.get(hold_id) ?? []);
    return known.length === 0 ? BARE_NOTICE : noticeOf(known, true);
  };
  const edits = new Map(states.map(({ id, status, edited }) => [id, status === "released" ? edited : undefined]));
  const withNotices = (calls: WithheldCallIds) =>
    calls.map((call) => ({ ...call, notice: noticeFor([call]), edited: edits.get(call.hold_id)?.call.arguments }));
  return new Map(
    rows.map(({ key, calls, last_attempt: last }) => [
      key,
      {
        notice: noticeFor(calls),
        calls: withNotices(calls),
        ...(last && { lastAttempt: { id: last.id, calls: withNotices(last.calls) } }),
      },
    ]),
  );
}

/**
 * The fields that replace the request's own, and its conversation with the holds that its references stand for.
 * Throws if a reference is not the tenant's.
 */
export async function restoreWithheld(
  db: Db,
  tenant: string,
  continuation: Continuation,
  body: JsonObject,
  { conversation }: Pick<CallRequest, "conversation">,
): Promise<{ replaced: JsonObject; conversation: readonly unknown[] }> {
  await checkOwnIds(db, tenant, continuation.referencesIn(body));
  const withheld = await readWithheld(db, tenant, continuation.keysIn(body));
  const withHolds = (item: unknown): unknown => {
    const reply = isObject(item) && withheld.get(item.id as string);
    return reply ? [item, reply.calls.map(({ hold_id }) => hold_id)] : item;
  };
  return {
    replaced: continuation.restore(body, withheld),
    conversation: withheld.size === 0 ? conversation : conversation.map(withHolds),
  };
}

/** Answers whether more may remain. */
export const sweepWithheld = (db: Db): Promise<boolean> =>
  sweep(db, withheldReplies, lt(withheldReplies.created_at, daysAgo(KEPT_DAYS)));
