// The last stage of a governed request: commit, wait for approval if its profile says so, and reply.

import type { Changes } from "../approvals/changes.ts";
import type { Joins } from "../approvals/join.ts";
import { isLive, statusOf } from "../approvals/machine.ts";
import { type HoldState, stopWaiting } from "../approvals/open.ts";
import type { Queue } from "../approvals/queue.ts";
import type { Releases } from "../approvals/release.ts";
import { readHolds } from "../approvals/rows.ts";
import { CountersignError } from "../errors.ts";
import type { Meters } from "../metrics/meters.ts";
import type { Ledger } from "../receipts/ledger.ts";
import { type Clock, secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import type { Holds } from "./advice.ts";
import { type Committed, commit, type Delivery, rendered } from "./commit.ts";
import type { Exchange } from "./exchange.ts";
import type { Judged } from "./judging.ts";

export interface SettleParts {
  db: Db;
  clock: Clock;
  ledger: Ledger;
  joins: Joins;
  changes: Changes;
  queue: Queue;
  releases: Releases;
  meters: Meters;
}

const changed = (holds: Holds, change: (hold: HoldState) => HoldState): Holds =>
  new Map(Array.from(holds, ([id, hold]) => [id, change(hold)]));

export async function settle(
  parts: SettleParts,
  exchange: Exchange,
  judged: Judged,
  delivery: Delivery,
): Promise<string> {
  const { wait_seconds } = judged.governance;
  const waits = wait_seconds > 0 && judged.choices.every(({ calls }) => calls.every(({ fate }) => fate !== "blocked"));
  const until = waits ? secondsAfter(parts.clock.now(), wait_seconds) : null;
  const ended = parts.meters.stopwatch();
  let committed = await commit(parts, exchange, judged, delivery, until);
  ended("commit");
  for (const { calls } of judged.choices) {
    for (const { judgement } of calls) parts.meters.judged(exchange.caller.tenant, judgement.verdict);
  }

  const states = [...committed.holds.values()];
  if (states.length > 0 && states.every(({ status }) => (waits ? isLive(status) : status === "approved"))) {
    committed = await awaitRelease(parts, exchange, { judged, delivery, holds: committed.holds, until });
  }
  if (committed.reply instanceof CountersignError) throw committed.reply;
  return committed.reply;
}

interface Waiting {
  judged: Judged;
  delivery: Delivery;
  holds: Holds;
  /** By the database's clock. */
  until: Date | null;
}

/** Releases all the holds if they are approved in time. Otherwise the reply is a held one, with today's statuses. */
async function awaitRelease(parts: SettleParts, { caller, cancel }: Exchange, waiting: Waiting): Promise<Committed> {
  const { db, clock, queue, releases } = parts;
  const { judged, delivery, holds, until } = waiting;
  const ids = Array.from(holds.values(), ({ id }) => id);
  const left = until ? until.getTime() - clock.now().getTime() : 0;
  const patience = { until: Date.now() + left, ended: cancel };
  const store = async (into: Db, now: Holds): Promise<Committed> => {
    const committed = rendered(judged, delivery, now);
    await delivery.attempt?.replace(into, committed);
    return committed;
  };
  const leave = async (): Promise<void> => {
    if (until) await stopWaiting(db, caller.tenant, ids, until);
  };

  while (await queue.decided(caller.tenant, ids, patience)) {
    try {
      return await releases.release(caller, ids, async (_released, tx) => {
        const committed = await store(
          tx,
          changed(holds, (hold) => ({ ...hold, delivered: true })),
        );
        // The last moment at which a caller that has hung up can be kept from spending its approvals.
        if (cancel.reason) throw cancel.reason;
        return committed;
      });
    } catch (error) {
      const code = error instanceof CountersignError && error.code;
      if (error === cancel.reason || code === "judgement_failed") break;
      // The hold's new state says whether to wait on.
      if (code !== "invalid_state") {
        await leave().catch(() => {});
        throw error;
      }
      if (Date.now() >= patience.until) break;
    }
  }
  await leave();
  const today = new Map((await readHolds(db, caller.tenant, ids)).map((hold) => [hold.id, statusOf(hold)]));
  return store(
    db,
    changed(holds, (hold) => ({ ...hold, status: today.get(hold.id) ?? hold.status })),
  );
}
