// Casts a vote.

import { randomUUID } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { newId } from "../base/ids.ts";
import { Closed } from "../base/json/shape.ts";
import { lockKeys } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { saltedDigest } from "../receipts/digests.ts";
import type { Ledger } from "../receipts/ledger.ts";
import type { CallDetails } from "../receipts/receipt.ts";
import type { HoldNotifier } from "./notifier.ts";
import { changeHold, readHold } from "./rows.ts";
import { blockChoice } from "./siblings.ts";
import { afterVote } from "./state-machine.ts";
import { type Hold, holdOf, VoteDecision } from "./view.ts";

export const VoteRequest = Closed({
  decision: VoteDecision,
  call_digest: Type.String({ description: "Of the call that the voter read." }),
  comment: Type.Optional(Type.String({ maxLength: 2000, description: "A denial's comment is told to the model." })),
});
export type VoteRequest = Static<typeof VoteRequest>;

export async function vote(
  { ledger, notifier }: { ledger: Ledger; notifier: HoldNotifier },
  voter: Caller,
  id: string,
  { decision, call_digest, comment }: VoteRequest,
): Promise<Hold> {
  const { tenant, principal, groups, key_id, via = "key" } = voter;
  const outcome = await ledger.transact(async (tx, writes) => {
    const hold = await readHold(tx, tenant, id, true);
    const keys = await lockKeys(
      tx,
      voter,
      hold.votes.map((earlier) => earlier.key_id),
    );
    const cast = { principal, groups, key_id, decision, comment: comment ?? null, at: hold.read_at.toISOString() };
    const { change, refusal } = afterVote(hold, cast, call_digest, keys);
    if (!change) throw refusal;
    const details: CallDetails = { salt: randomUUID(), call_digest };
    const salted_call_digest = saltedDigest(details.salt, call_digest);
    const claims = { hold_id: id, salted_call_digest, decision, principal, key_id, via, status: change.status };
    writes.entries.push({ id: newId("vote"), tenant, kind: "vote", claims, details });
    const changed = await changeHold(tx, writes, hold, change);
    const blocked = decision === "deny" ? await blockChoice(tx, writes, changed) : [];
    return { hold: holdOf(changed, voter, keys), blocked };
  });
  notifier.announce(tenant, [id, ...outcome.blocked]);
  return outcome.hold;
}
