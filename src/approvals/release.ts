// Releases holds: each call is judged again, and then one transaction lets all of them go, or none.

import { CountersignError, notFound } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { ProtocolLookup } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Profile } from "../base/settings/profiles.ts";
import { type Governance, governanceOf } from "../contract/governance.ts";
import { lockKeys } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { profileOf } from "../identity/caller.ts";
import { Counters } from "../judge/budgets/store.ts";
import { checkTogether, type UsageReader } from "../judge/budgets/usage.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { InputSizeLimit } from "../judge/input-size.ts";
import type { Judge } from "../judge/judge.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import type { HoldNotifier } from "./notifier.ts";
import { changeHold, fromStoredCall, readHolds, type StoredHold } from "./rows.ts";
import { blockChoice, readChoice, readSiblings } from "./siblings.ts";
import { type RequestSnapshot, readSnapshots } from "./snapshot.ts";
import { afterRelease, approvalsOf, obstacleAmong, releaseRefusal } from "./state-machine.ts";

export interface Released {
  hold: StoredHold;
  approvers: string[];
  /** What the model sent beside its calls. */
  reasoning: JsonObject;
}

interface Rejudged {
  judgement: Judgement;
  reasoning: JsonObject;
}

interface Deps {
  db: Db;
  ledger: Ledger;
  judge: Judge;
  protocolOf: ProtocolLookup;
  notifier: HoldNotifier;
  settings: { profiles: Record<string, Profile>; limits: Limits };
}

/** The judgement of each hold once its budgets are checked, in the order in which the model made the calls. */
function withBudgets(calls: (Rejudged & { hold: StoredHold })[], read: UsageReader): Map<string, Judgement> {
  const ordered = calls.toSorted((a, b) => (a.hold.id < b.hold.id ? -1 : 1));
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
    return choice.filter((each) => each.id === id || each.status !== "released").map((each) => each.id);
  }

  /** `deliver` runs last in the transaction. If it throws, nothing is released. */
  async release<T>(
    requester: Caller,
    ids: string[],
    deliver: (released: Released[], tx: Db, writes: Writes) => Promise<T> | T,
  ): Promise<T> {
    const { db, ledger, notifier } = this.#deps;
    const { tenant } = requester;
    const asked = await this.#readApproved(requester, ids);
    const siblings = await readSiblings(db, asked);
    const early = obstacleAmong(siblings);
    if (early && !early.final) throw early.refusal;
    // Siblings that stay behind are judged too, since their approval may no longer hold.
    const involved = [...asked, ...siblings.filter(({ status }) => status !== "released")];
    const today = early ? [] : await this.#judgeAgain(involved);
    const touched = involved.map(({ id }) => id);

    const outcome = await ledger.transact(async (tx, writes) => {
      const charges = today.flatMap(({ judgement }) => judgement.charges ?? []);
      const counters = await Counters.lock(tx, [{ tenant, charges }]);
      const held = await readHolds(tx, tenant, touched, true);
      const voters = held.flatMap(({ votes }) => votes.map((vote) => vote.key_id));
      const keys = await lockKeys(tx, requester, voters);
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
        return { ...call, judgement, ...afterRelease(call.hold, judgement, keys) };
      });
      const refused = steps.filter(({ refusal }) => refusal);
      const released: Released[] = [];
      for (const { hold, judgement, reasoning, change } of refused.length > 0 ? refused : steps.slice(0, ids.length)) {
        if (!change) continue;
        const approvers = approvalsOf(hold.votes, keys).map(({ principal }) => principal);
        const claims = { hold_id: hold.id, status: change.status, approvers };
        writes.entries.push(
          entryOf(judgement, { tenant, kind: "release", claims, details: { protocol: hold.call.protocol } }),
        );
        if (change.status === "released") counters.charge(tenant, judgement.charges);
        const { verdict, reasons, evidence, budgets } = judgement;
        const call = { ...hold.call, reasons, evidence, budgets };
        released.push({ hold: await changeHold(tx, writes, hold, { ...change, verdict, call }), approvers, reasoning });
      }
      for (const { hold } of released) if (hold.status === "blocked") await blockChoice(tx, writes, hold);
      await counters.save(tx);
      // Returned, not thrown: what a refusal changed must commit.
      const refusal = refused[0]?.refusal;
      return refusal ? { refusal } : { delivered: await deliver(released, tx, writes) };
    });
    notifier.announce(tenant, touched);
    if ("refusal" in outcome) throw outcome.refusal;
    return outcome.delivered;
  }

  async #readApproved(requester: Caller, ids: string[]): Promise<StoredHold[]> {
    const held = await readHolds(this.#deps.db, requester.tenant, ids);
    for (const hold of held) {
      const refusal = hold.principal === requester.principal ? releaseRefusal(hold) : notFound("hold", hold.id);
      if (refusal) throw refusal;
    }
    return held;
  }

  /** Outside the transaction, since rules may take their whole time budget. */
  async #judgeAgain(held: StoredHold[]): Promise<Rejudged[]> {
    const { db, judge, protocolOf, settings } = this.#deps;
    const caseIds = held.map(({ case_id }) => case_id);
    const bodies = new Map(
      [...(await readSnapshots(db, caseIds))].map(([id, stored]) => {
        const protocol = protocolOf(held.find(({ case_id }) => case_id === id)?.call.protocol);
        const { markers } = this.#governance(stored);
        const source = { transcript: () => protocol.transcript(stored), memories: stored.memories, markers };
        return [id, { ...stored, conversation: new Conversation(source, settings.limits) }];
      }),
    );
    const inputLimit = new InputSizeLimit(settings.limits);
    return Promise.all(
      held.map(async ({ id, case_id, call: { call, choice } }) => {
        const stored = bodies.get(case_id);
        const proposal = stored?.proposals[id];
        if (!stored || !proposal) throw new CountersignError("invalid_state", `Hold ${id} is no longer approved.`);
        const { caller, request, conversation } = stored;
        const evaluation = {
          caller,
          request,
          conversation,
          inputLimit,
          governance: this.#governance(stored),
          fresh: true,
        };
        const others = stored.calls[choice]?.toSpliced(proposal.position, 1) ?? [];
        const judgement = await judge.judge(evaluation, {
          id: newId("release"),
          call: fromStoredCall(call),
          others,
          ...proposal,
        });
        return { judgement, reasoning: stored.replies[choice] ?? {} };
      }),
    );
  }

  #governance({ caller, bindings }: RequestSnapshot): Governance {
    const governance = governanceOf(profileOf(this.#deps.settings.profiles, caller.profile), undefined);
    return bindings ? { ...governance, bindings } : governance;
  }
}
