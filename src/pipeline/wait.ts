// Keeps a request open until its holds are decided, and releases them into its reply.

import { withArguments } from "../approvals/edit.ts";
import { type EditedCall, editedCallOf } from "../approvals/open.ts";
import type { Released } from "../approvals/release.ts";
import { isNewestWaiter, stopWaiting, type Waiter } from "../approvals/waiters.ts";
import { newId } from "../base/ids.ts";
import { LONGEST_WAIT } from "../base/settings/profiles.ts";
import type { Governance } from "../contract/governance.ts";
import type { Writes } from "../receipts/ledger.ts";
import { type Clock, secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { type RenderedReply, type ReplyDelivery, renderReply } from "./commit.ts";
import type { RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { type Decided, type Holds, idsOf, statusesOf } from "./outcome.ts";
import { afterFailedRelease, EditNotCarried, Superseded } from "./settlement.ts";

export function waiterOf(
  clock: Clock,
  { receivedAt }: RequestContext,
  { wait_seconds }: Governance,
  longest: number = LONGEST_WAIT.unstreamed,
): Waiter | undefined {
  if (wait_seconds === 0) return undefined;
  return {
    id: newId("wait"),
    arrived_at: clock.at(receivedAt),
    until: secondsAfter(clock.now(), Math.min(wait_seconds, longest)),
  };
}

/** Throws if a request with the same idempotency key took the calls, since the key's reply is then that request's. */
export async function currentHolds(
  { db, holdReader }: PipelineDeps,
  { caller }: RequestContext,
  { attempt }: ReplyDelivery,
  holds: Holds,
): Promise<Holds> {
  const states = await holdReader.states(caller.tenant, idsOf(holds));
  const current: Holds = new Map(Array.from(holds, ([of, hold]) => [of, states.get(hold.id) ?? hold]));
  if (statusesOf(current).includes("released")) await attempt?.checkUnanswered(db);
  return current;
}

interface Waiting {
  decided: Decided;
  delivery: ReplyDelivery;
  holds: Holds;
  /** Undefined if the request takes only what is approved already. */
  waiter: Waiter | undefined;
}

/** The edit of a released hold, put into this request's own call: one that joined has other ids and signatures. */
function carriedEdit(
  { groups }: Decided,
  { carriedBy }: ReplyDelivery,
  of: string,
  { hold }: Released,
): EditedCall | undefined {
  const edit = editedCallOf(hold);
  if (!edit) return undefined;
  const own = groups.flatMap(({ calls }) => calls).find(({ judgement }) => judgement.id === of)?.judgement.call;
  const call = own && carriedBy && withArguments(carriedBy, own, edit.call.arguments);
  if (!call || call.arguments !== edit.call.arguments) throw new EditNotCarried();
  return { ...edit, call };
}

/** Releases all the holds if they are approved in time, and no newer request waits for them. */
export async function awaitRelease(
  { db, clock, notifier, holdReader, releases }: PipelineDeps,
  { caller, signal, beginWaiting }: RequestContext,
  { decided, delivery, holds, waiter }: Waiting,
): Promise<RenderedReply | undefined> {
  const ids = idsOf(holds);
  // With no room to wait, it is answered as when its time is up.
  const left = waiter && beginWaiting() ? waiter.until.getTime() - clock.now().getTime() : 0;
  const deadline = { until: Date.now() + left, signal };
  const mayTake = async (from: Db): Promise<boolean> => !waiter || isNewestWaiter(from, ids, waiter);
  const deliver = async (released: Released[], tx: Db, writes: Writes): Promise<RenderedReply> => {
    if (!(await mayTake(tx))) throw new Superseded();
    const delivered: Holds = new Map(
      Array.from(holds, ([of, hold], at) => [
        of,
        {
          ...hold,
          edited: carriedEdit(decided, delivery, of, released[at] as Released),
          status: "released",
          delivered: true,
        },
      ]),
    );
    const committed = renderReply(decided, delivery, delivered);
    writes.rows.push(...(delivery.rowsFor?.(committed.outcome) ?? []));
    await delivery.attempt?.replace(tx, committed);
    if (waiter) await stopWaiting(tx, caller.tenant, ids, waiter);
    await delivery.duringRelease?.(tx);
    // The last moment at which a caller that has hung up can be kept from spending its approvals.
    signal.throwIfAborted();
    return committed;
  };
  const leave = async (): Promise<void> => {
    if (!waiter) return;
    await stopWaiting(db, caller.tenant, ids, waiter);
    // An older request may be next in line.
    notifier.announce(caller.tenant, ids);
  };

  try {
    while (await holdReader.decided(caller.tenant, ids, deadline, () => mayTake(db))) {
      try {
        return await releases.release(caller, ids, deliver, delivery.history);
      } catch (error) {
        const next = afterFailedRelease(error, signal.reason, Date.now() < deadline.until);
        if (next === "fail") throw error;
        if (next === "reply") break;
      }
    }
  } catch (error) {
    await leave().catch(() => {});
    throw error;
  }
  await leave();
  return undefined;
}
