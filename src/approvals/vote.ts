// Casts a vote.

import { randomUUID } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { invalidRequest } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { Closed } from "../base/json/shape.ts";
import type { JsonObject } from "../base/json/value.ts";
import { lockKeys } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import type { Entry } from "../receipts/chain.ts";
import { saltedDigest } from "../receipts/digests.ts";
import type { Ledger } from "../receipts/ledger.ts";
import type { CallDetails } from "../receipts/receipt.ts";
import type { HoldNotifier } from "./notifier.ts";
import { changeHold, readHold, type StoredHold, voterKeys, watchedIds } from "./rows.ts";
import { blockChoice } from "./siblings.ts";
import { afterVote, roundRefusal, type Vote } from "./state-machine.ts";
import { type Hold, holdOf, VoteDecision } from "./view.ts";

export const VoteRequest = Closed({
  decision: VoteDecision,
  call_digest: Type.String({ description: "Of the call that the voter read." }),
  round: Type.Optional(
    Type.Integer({
      minimum: 1,
      description: "The hold's `round` as the voter read it, 1 if omitted. A denial needs none.",
    }),
  ),
  comment: Type.Optional(Type.String({ maxLength: 2000, description: "A denial's comment is told to the model." })),
  arguments: Type.Optional(
    Type.String({
      description: "Approves the call with this JSON text in the place of its own, if the hold is `editable`.",
    }),
  ),
  reuse: Type.Optional(Type.Boolean({ description: "Approves later calls too, if the hold has `reuse_seconds`." })),
});
export type VoteRequest = Static<typeof VoteRequest>;

export function checkVoteRequest({ decision, arguments: text, reuse }: VoteRequest): void {
  const refusal = (pointer: string, message: string): Error => invalidRequest([{ pointer, message }]);
  if (decision === "deny" && text !== undefined) throw refusal("/arguments", "goes only with an approval");
  if (decision === "deny" && reuse) throw refusal("/reuse", "goes only with an approval");
  if (reuse && text !== undefined) throw refusal("/reuse", "cannot go with arguments: an edit is approved once");
}

export function castBy(
  { principal, groups, key_id }: Caller,
  { decision, comment, reuse }: VoteRequest,
  { read_at }: StoredHold,
): Vote {
  const at = read_at.toISOString();
  return { principal, groups, key_id, decision, comment: comment ?? null, at, ...(reuse && { reuse }) };
}

/** `outcome` has the decision, and the status that it left. */
export function voteEntry(voter: Caller, { id, call_digest }: StoredHold, outcome: JsonObject): Entry {
  const { tenant, principal, key_id, via = "key" } = voter;
  const details: CallDetails = { salt: randomUUID(), call_digest };
  const salted_call_digest = saltedDigest(details.salt, call_digest);
  const claims = { hold_id: id, salted_call_digest, principal, key_id, via, ...outcome };
  return { id: newId("vote"), tenant, kind: "vote", claims, details };
}

/** On the call as it is held. */
export async function vote(
  { ledger, notifier }: { ledger: Ledger; notifier: HoldNotifier },
  voter: Caller,
  id: string,
  request: VoteRequest,
): Promise<Hold> {
  const outcome = await ledger.transactIn(`votes ${voter.tenant}`, async (tx, writes) => {
    const hold = await readHold(tx, voter.tenant, id, true);
    const keys = await lockKeys(tx, voter, voterKeys([hold]));
    const cast = castBy(voter, request, hold);
    const { change, refusal } = afterVote(hold, cast, request.call_digest, keys);
    if (!change) throw refusal;
    const stale = cast.decision === "approve" && roundRefusal(hold, request.round);
    if (stale) throw stale;
    writes.entries.push(voteEntry(voter, hold, { decision: cast.decision, status: change.status, reuse: cast.reuse }));
    const changed = await changeHold(tx, writes, hold, change);
    const blocked = cast.decision === "deny" ? await blockChoice(tx, writes, changed) : [];
    return { hold: holdOf(changed, voter, keys), changed: watchedIds([hold, ...blocked]) };
  });
  notifier.announce(voter.tenant, outcome.changed);
  return outcome.hold;
}
