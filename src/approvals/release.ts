// Releases holds: each call is judged again, and then one transaction lets all of them go, or none.

import { CountersignError, notFound } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Transcript } from "../base/transcript.ts";
import { lockKeys } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { Counters } from "../judge/budgets/store.ts";
import { checkTogether, newlyExceeds, type UsageReader } from "../judge/budgets/usage.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import type { HoldNotifier } from "./notifier.ts";
import { judgeAgain, type RejudgeDeps, type Rejudged } from "./rejudge.ts";
import {
  changeHold,
  fromStoredCall,
  inCallOrder,
  lockHolds,
  readHolds,
  type StoredHold,
  selectHolds,
  voterKeys,
  watchedIds,
  withEdits,
  withIds,
} from "./rows.ts";
import { blockChoice, readChoice, readSiblings } from "./siblings.ts";
import { afterRelease, approvalsOf, obstacleAmong, releaseRefusal, roundOf } from "./state-machine.ts";

export interface Released {
  hold: StoredHold;
  approvers: string[];
  /** What the model sent beside its calls. */
  reasoning: JsonObject;
}

interface Deps extends RejudgeDeps {
  ledger: Ledger;
  notifier: HoldNotifier;
}

type Deliver<T> = (released: Released[], tx: Db, writes: Writes) => Promise<T> | T;

/** A call was edited while it was being judged, so the release starts again. */
class EditedMeanwhile extends CountersignError {}

const MAX_ATTEMPTS = 3;

/** Locks the holds in the order of `ids`, with those whose standing approvals cover them, so that none is revoked meanwhile. */
async function lockWithStanding(
  tx: Db,
  tenant: string,
  involved: StoredHold[],
): Promise<{ held: StoredHold[]; standing: StoredHold[] }> {
  const ids = involved.map(({ id }) => id);
  const named = involved.flatMap(({ reuse_of }) => reuse_of ?? []);
  await lockHolds(tx, withIds(tenant, [...ids, ...named]));
  const held = await readHolds(tx, tenant, ids);
  const edited = held.find(({ status }) => status === "superseded");
  if (edited) throw new EditedMeanwhile("invalid_state", `Hold ${edited.id} has just been edited.`);
  return { held, standing: named.length === 0 ? [] : await selectHolds(tx, withIds(tenant, named)) };
}

/** The judgement of each hold once its budgets are checked, in the order in which the model made the calls. */
function withBudgets(calls: (Rejudged & { hold: StoredHold })[], read: UsageReader): Map<string, Judgement> {
  const ordered = calls.toSorted((a, b) => inCallOrder(a.hold, b.hold));
  const checked = checkTogether(
    ordered.map(({ judgement }) => judgement),
    read,
  );
  return new Map(ordered.map(({ hold }, at) => [hold.id, checked[at] as Judgement]));
}

export class Releases {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  /** The holds of a choice that are not yet released, in the order of their calls. `id` is one of them. */
  async choiceOf(requester: Caller, id: string): Promise<string[]> {
    const [hold] = await this.#readApproved(requester, [id]);
    const choice = await readChoice(this.#deps.db, hold as StoredHold);
    return choice.filter((each) => each.id === hold?.id || each.status !== "released").map((each) => each.id);
  }

  /**
   * A superseded hold stands for its latest edit. `deliver` runs last in the transaction. If it throws, nothing is released.
   * The calls are judged on `present`, if it is given, and not on the conversation that their holds stored.
   */
  async release<T>(requester: Caller, ids: string[], deliver: Deliver<T>, present?: Transcript): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#release(requester, ids, deliver, present);
      } catch (error) {
        if (!(error instanceof EditedMeanwhile) || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }

  async #release<T>(
    requester: Caller,
    ids: string[],
    deliver: Deliver<T>,
    present: Transcript | undefined,
  ): Promise<T> {
    const { db, ledger, notifier } = this.#deps;
    const { tenant } = requester;
    const asked = await this.#readApproved(requester, ids);
    const siblings = await readSiblings(db, asked);
    const early = obstacleAmong(siblings);
    if (early && !early.final) throw early.refusal;
    // Siblings that stay behind are judged too, since their approval may no longer hold.
    const involved = [...asked, ...siblings.filter(({ status }) => status !== "released")];
    const again = involved.map((hold) => ({ hold, id: newId("release"), call: fromStoredCall(hold.call.call) }));
    const today = early ? [] : await judgeAgain(this.#deps, again, present);

    const outcome = await ledger.transactIn(`releases ${tenant}`, async (tx, writes) => {
      const charges = today.flatMap(({ judgement }) => judgement.charges ?? []);
      const counters = await Counters.lock(tx, [{ tenant, charges }]);
      const { held, standing } = await lockWithStanding(tx, tenant, involved);
      const keys = await lockKeys(tx, requester, voterKeys([...held, ...standing]));
      const coverOf = (id: string | null): StoredHold | undefined => standing.find((each) => each.id === id);
      const [own, others] = [held.slice(0, ids.length), held.slice(ids.length)];
      const obstacle = obstacleAmong(others) ?? early;
      if (obstacle) {
        if (obstacle.final) {
          for (const hold of own) await blockChoice(tx, writes, hold, obstacle.sibling);
        }
        return { refusal: obstacle.refusal };
      }
      const calls = held.flatMap((hold, at) =>
        at >= ids.length && hold.status === "released" ? [] : { hold, ...(today[at] as Rejudged) },
      );
      const checked = withBudgets(calls, counters.reader(tenant));
      const steps = calls.map((call) => {
        const judgement = checked.get(call.hold.id) as Judgement;
        return { ...call, judgement, ...afterRelease(call.hold, judgement, keys, coverOf(call.hold.reuse_of)) };
      });
      const refused = steps.filter(({ refusal }) => refusal);
      const released: Released[] = [];
      for (const { hold, judgement, reasoning, change } of refused.length > 0 ? refused : steps.slice(0, ids.length)) {
        if (!change) continue;
        const cover = change.status === "released" ? coverOf({ ...hold, ...change }.reuse_of) : undefined;
        const approvers = approvalsOf((cover ?? hold).votes, keys).map(({ principal }) => principal);
        const claims = { hold_id: hold.id, status: change.status, approvers, reuse_of: cover?.id };
        writes.entries.push(
          entryOf(judgement, { tenant, kind: "release", claims, details: { protocol: hold.call.protocol } }),
        );
        if (change.status === "released") counters.charge(tenant, judgement.charges);
        const { verdict, reasons, evidence, budgets } = judgement;
        const reopened = change.status === "pending" && newlyExceeds(hold.call.budgets, budgets);
        const call = { ...hold.call, reasons, evidence, budgets, ...(reopened && { round: roundOf(hold) + 1 }) };
        released.push({ hold: await changeHold(tx, writes, hold, { ...change, verdict, call }), approvers, reasoning });
      }
      for (const { hold } of released) if (hold.status === "blocked") await blockChoice(tx, writes, hold);
      await counters.save(tx);
      // Returned, not thrown: what a refusal changed must commit.
      const refusal = refused[0]?.refusal;
      return refusal ? { refusal } : { delivered: await deliver(released, tx, writes) };
    });
    notifier.announce(tenant, watchedIds(involved));
    if ("refusal" in outcome) throw outcome.refusal;
    return outcome.delivered;
  }

  async #readApproved(requester: Caller, ids: string[]): Promise<StoredHold[]> {
    const { db } = this.#deps;
    const held = await withEdits(db, await readHolds(db, requester.tenant, ids));
    for (const [at, hold] of held.entries()) {
      const refusal =
        hold.principal === requester.principal ? releaseRefusal(hold) : notFound("hold", ids[at] as string);
      if (refusal) throw refusal;
    }
    return held;
  }
}
