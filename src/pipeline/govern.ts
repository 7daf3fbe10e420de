// The last stage of a governed request: commit, wait for approval if its profile says so, and reply.

import type { HoldDeduplicator } from "../approvals/join.ts";
import type { HoldNotifier } from "../approvals/notifier.ts";
import type { HoldReader } from "../approvals/reader.ts";
import type { Releases } from "../approvals/release.ts";
import { isNewestWaiter, markWaiting, stopWaiting, type Waiter, waiterRows } from "../approvals/waiters.ts";
import { CountersignError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { Meters } from "../base/metrics/meters.ts";
import type { Governance } from "../contract/governance.ts";
import type { Ledger } from "../receipts/ledger.ts";
import { type Clock, secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { insertRows } from "../store/insert.ts";
import { type Decided, type Holds, idsOf, statusesOf } from "./advice.ts";
import { type Committed, commit, type Delivery, holdAgain, rendered } from "./commit.ts";
import type { PipelineReply, RequestContext } from "./context.ts";
import { readDraft } from "./draft.ts";
import { hasFate } from "./holds.ts";
import { type Resume, replayed } from "./idempotency.ts";
import type { Judged } from "./judging.ts";
import { afterFailedRelease, awaitsRelease, lostRace, Superseded } from "./settlement.ts";

export interface SettleDeps {
  db: Db;
  clock: Clock;
  ledger: Ledger;
  deduplicator: HoldDeduplicator;
  notifier: HoldNotifier;
  holdReader: HoldReader;
  releases: Releases;
  meters: Meters;
}

function waiterOf(clock: Clock, { receivedAt }: RequestContext, { wait_seconds }: Governance): Waiter | undefined {
  if (wait_seconds === 0) return undefined;
  const now = clock.now();
  const arrived_at = secondsAfter(now, (receivedAt - performance.now()) / 1000);
  return { id: newId("wait"), arrived_at, until: secondsAfter(now, wait_seconds) };
}

function textOf(reply: string | CountersignError): string {
  if (reply instanceof CountersignError) throw reply;
  return reply;
}

export async function settle(
  deps: SettleDeps,
  context: RequestContext,
  judged: Judged,
  delivery: Delivery,
): Promise<string> {
  const { governance, choices } = judged;
  const waiter = hasFate(judged, "blocked") ? undefined : waiterOf(deps.clock, context, governance);
  const ended = deps.meters.stopwatch();
  const committed = await commit(deps, context, judged, delivery, waiter);
  ended("commit");
  for (const { calls } of choices) {
    for (const { judgement } of calls) deps.meters.judged(context.caller.tenant, judgement.verdict);
  }
  if (!awaitsRelease(governance, statusesOf(committed.holds))) return textOf(committed.reply);

  // This connection may die unnoticed, so a retry with the same key must be able to wait in its place.
  delivery.attempt?.unclaim();
  const released = await awaitRelease(deps, context, { decided: judged, delivery, holds: committed.holds, waiter });
  if (released) return textOf(released.reply);

  const holds = await currentHolds(deps, context, delivery, committed.holds);
  const lost = choices.flatMap(({ calls }, at) => {
    const statuses = calls.flatMap(({ judgement }) => holds.get(judgement.id)?.status ?? []);
    return lostRace(governance, statuses) ? at : [];
  });
  if (lost.length === 0 || context.cancel.reason) return textOf(delivery.render(judged, holds));
  return textOf((await holdAgain(deps, context, { judged, delivery, holds }, lost)).reply);
}

/**
 * Answers a retry whose key's calls were held: it waits as the first request did, and gets the calls if they are
 * approved. It writes no receipt and opens no hold. `renderer` is given the first request's `Delivery.rest`.
 */
export function resumption(
  deps: SettleDeps,
  context: RequestContext,
  governance: Governance,
  renderer: (rest: unknown) => Delivery["render"],
): Resume {
  return async (draft, attempt): Promise<PipelineReply> => {
    const { decided, holds: stored, rest } = readDraft(draft, governance);
    const delivery = { render: renderer(rest), attempt, rows: [] };
    let holds = await currentHolds(deps, context, delivery, stored);
    if (awaitsRelease(governance, statusesOf(holds))) {
      const waiter = waiterOf(deps.clock, context, governance);
      if (waiter) {
        await insertRows(deps.db, waiterRows(waiter, idsOf(holds)));
        await markWaiting(deps.db, context.caller.tenant, idsOf(holds), waiter);
      }
      const released = await awaitRelease(deps, context, { decided, delivery, holds, waiter });
      if (released) return { text: textOf(released.reply), replayed: false };
      holds = await currentHolds(deps, context, delivery, holds);
    }
    return replayed(delivery.render(decided, holds));
  };
}

/** Throws if a request with the same idempotency key took the calls, since the key's reply is then that request's. */
async function currentHolds(
  { db, holdReader }: SettleDeps,
  { caller }: RequestContext,
  { attempt }: Delivery,
  holds: Holds,
): Promise<Holds> {
  const states = await holdReader.states(caller.tenant, idsOf(holds));
  const current: Holds = new Map(Array.from(holds, ([of, hold]) => [of, states.get(hold.id) ?? hold]));
  if (statusesOf(current).includes("released")) await attempt?.checkUnanswered(db);
  return current;
}

interface Waiting {
  decided: Decided;
  delivery: Delivery;
  holds: Holds;
  /** Undefined if the request takes only what is approved already. */
  waiter: Waiter | undefined;
}

/** Releases all the holds if they are approved in time, and no newer request waits for them. */
async function awaitRelease(
  { db, clock, notifier, holdReader, releases }: SettleDeps,
  { caller, cancel }: RequestContext,
  { decided, delivery, holds, waiter }: Waiting,
): Promise<Committed | undefined> {
  const ids = idsOf(holds);
  const left = waiter ? waiter.until.getTime() - clock.now().getTime() : 0;
  const patience = { until: Date.now() + left, ended: cancel };
  const mayTake = async (from: Db): Promise<boolean> => !waiter || isNewestWaiter(from, ids, waiter);
  const deliver = async (_released: unknown, tx: Db): Promise<Committed> => {
    if (!(await mayTake(tx))) throw new Superseded();
    const delivered: Holds = new Map(
      Array.from(holds, ([of, hold]) => [of, { ...hold, status: "released", delivered: true }]),
    );
    const committed = rendered(decided, delivery, delivered);
    await delivery.attempt?.replace(tx, committed);
    if (waiter) await stopWaiting(tx, caller.tenant, ids, waiter);
    // The last moment at which a caller that has hung up can be kept from spending its approvals.
    if (cancel.reason) throw cancel.reason;
    return committed;
  };
  const leave = async (): Promise<void> => {
    if (!waiter) return;
    await stopWaiting(db, caller.tenant, ids, waiter);
    // An older request may be next in line.
    notifier.announce(caller.tenant, ids);
  };

  try {
    while (await holdReader.decided(caller.tenant, ids, patience, () => mayTake(db))) {
      try {
        return await releases.release(caller, ids, deliver);
      } catch (error) {
        const next = afterFailedRelease(error, cancel.reason, Date.now() < patience.until);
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
