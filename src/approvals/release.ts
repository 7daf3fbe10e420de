// Releases holds: each call is judged again, and then one transaction lets all of them go, or none.

import type { Limits } from "../config/limits.ts";
import type { Profile } from "../config/profiles.ts";
import { type Governance, governanceOf } from "../contract/governance.ts";
import { CountersignError, notFound } from "../errors.ts";
import { liveKeys, revokedKey } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { profileOf } from "../identity/profiles.ts";
import { newId } from "../ids.ts";
import { readJson } from "../json/read.ts";
import type { JsonObject } from "../json/value.ts";
import { Allowance } from "../judge/allowance.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import type { Judge } from "../judge/judge.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import { readTranscript } from "../protocols/chat/transcript.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import { anyOf } from "../store/any.ts";
import type { Db } from "../store/database.ts";
import { cases } from "../store/schema/approvals.ts";
import type { Case } from "./case.ts";
import type { Changes } from "./changes.ts";
import { afterRelease, approvalsOf, releaseRefusal } from "./machine.ts";
import { changeHold, readHolds, type StoredHold } from "./rows.ts";

export interface Released {
  hold: StoredHold;
  approvers: string[];
  /** The fields of the provider's message, other than its calls. */
  reply: JsonObject;
}

interface Rejudged {
  judgement: Judgement;
  reply: JsonObject;
}

interface Parts {
  db: Db;
  ledger: Ledger;
  judge: Judge;
  changes: Changes;
  settings: { profiles: Record<string, Profile>; limits: Limits };
}

export class Releases {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** `deliver` runs last in the transaction. If it throws, nothing is released. */
  async release<T>(
    requester: Caller,
    ids: string[],
    deliver: (released: Released[], tx: Db, writes: Writes) => Promise<T> | T,
  ): Promise<T> {
    const { ledger, changes } = this.#parts;
    const { tenant, key_id } = requester;
    const today = await this.#judgeAgain(requester, ids);

    const outcome = await ledger.transact(async (tx, writes) => {
      const held = await readHolds(tx, tenant, ids, true);
      const voters = held.flatMap(({ votes }) => votes.map((vote) => vote.key_id));
      const keys = await liveKeys(tx, [key_id, ...voters], true);
      if (!keys.has(key_id)) throw revokedKey();
      const steps = held.map((hold, at) => {
        const again = today[at] as Rejudged;
        return { hold, ...again, ...afterRelease(hold, again.judgement, keys) };
      });
      const refused = steps.filter(({ refusal }) => refusal);
      const released: Released[] = [];
      for (const { hold, judgement, reply, change } of refused.length > 0 ? refused : steps) {
        if (!change) continue;
        const approvers = approvalsOf(hold.votes, keys).map(({ principal }) => principal);
        const claims = { hold_id: hold.id, status: change.status, approvers };
        writes.entries.push(entryOf(judgement, { tenant, kind: "release", claims }));
        const { verdict, reasons, evidence } = judgement;
        const call = { ...hold.call, reasons, evidence };
        released.push({ hold: await changeHold(tx, writes, hold, { ...change, verdict, call }), approvers, reply });
      }
      // Returned, not thrown: what a refusal changed must commit.
      const refusal = refused[0]?.refusal;
      return refusal ? { refusal } : { delivered: await deliver(released, tx, writes) };
    });
    changes.announce(tenant, ids);
    if ("refusal" in outcome) throw outcome.refusal;
    return outcome.delivered;
  }

  /** Outside the transaction, since rules may take their whole time budget. */
  async #judgeAgain(requester: Caller, ids: string[]): Promise<Rejudged[]> {
    const { db, judge, settings } = this.#parts;
    const held = await readHolds(db, requester.tenant, ids);
    for (const hold of held) {
      const refusal = hold.principal === requester.principal ? releaseRefusal(hold) : notFound("hold", hold.id);
      if (refusal) throw refusal;
    }
    const caseIds = held.map(({ case_id }) => case_id);
    const rows = await db.select().from(cases).where(anyOf(cases.id, caseIds));
    const bodies = new Map(
      rows.map(({ id, body }) => {
        const stored = readJson(body).value as Case;
        const { markers } = this.#governance(stored);
        const source = { transcript: () => readTranscript(stored.messages), memories: stored.memories, markers };
        return [id, { ...stored, conversation: new Conversation(source, settings.limits) }];
      }),
    );
    const allowance = new Allowance(settings.limits);
    return Promise.all(
      held.map(async ({ id, case_id, call: { call, choice } }) => {
        const stored = bodies.get(case_id);
        const proposal = stored?.proposals[id];
        if (!stored || !proposal) throw new CountersignError("invalid_state", `Hold ${id} is no longer approved.`);
        const { caller, request, conversation } = stored;
        const situation = {
          caller,
          request,
          conversation,
          allowance,
          governance: this.#governance(stored),
          fresh: true,
        };
        const others = stored.calls[choice]?.toSpliced(proposal.position, 1) ?? [];
        const judgement = await judge.judge(situation, { id: newId("release"), call, others, ...proposal });
        return { judgement, reply: stored.replies[choice] ?? {} };
      }),
    );
  }

  #governance({ caller, bindings }: Case): Governance {
    const governance = governanceOf(profileOf(this.#parts.settings.profiles, caller.profile), undefined);
    return bindings ? { ...governance, bindings } : governance;
  }
}
