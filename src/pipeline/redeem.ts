// Hands an approved call, or all those of its choice, to the principal that asked for it, once.

import { type Static, Type } from "@sinclair/typebox";
import { signGrant } from "../approvals/grant.ts";
import type { Released } from "../approvals/release.ts";
import { fromStoredCall, readHold } from "../approvals/rows.ts";
import { readChoice } from "../approvals/siblings.ts";
import { AnyObject, Closed } from "../base/json/shape.ts";
import { writeJson } from "../base/json/value.ts";
import type { PipelineReply, RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { ownedAsHold } from "./erase.ts";

export const RedeemRequest = Closed({
  choice: Type.Optional(
    Type.Boolean({ description: "Releases every call that the model made with this one, as one message, or none." }),
  ),
});
export type RedeemRequest = Static<typeof RedeemRequest>;

export const Redemption = Closed({
  message: AnyObject({ description: "An assistant message with the stored calls, ready for the conversation." }),
  grant: Type.Optional(
    Type.String({ description: "When the message has one call: a JWS that `verifyGrant` checks, for five minutes." }),
  ),
  grants: Type.Optional(
    Type.Array(Type.String(), { description: "With `choice`: a grant for each call, in the order of `tool_calls`." }),
  ),
});
export type Redemption = Static<typeof Redemption>;

function redemptionOf(
  { signer, protocolOf }: PipelineDeps,
  released: Released[],
  { choice }: RedeemRequest,
): Redemption {
  const [{ hold: first, reasoning }] = released as [Released];
  const calls = released.map(({ hold }) => fromStoredCall(hold.call.call));
  const grants = released.map(({ hold: { id, tenant, principal, call_digest, read_at }, approvers }) =>
    signGrant(signer, { jti: id, aud: tenant, sub: principal, call_digest, approvers }, read_at),
  );
  return {
    message: protocolOf(first.call.protocol).release(calls, reasoning),
    ...(grants.length === 1 && { grant: grants[0] }),
    ...(choice && { grants }),
  };
}

export async function redeem(
  deps: PipelineDeps,
  context: RequestContext,
  id: string,
  request: RedeemRequest,
): Promise<PipelineReply> {
  const { db, idempotency, releases, freezes } = deps;
  const { caller, signal } = context;
  const tools = async (): Promise<string[]> => {
    const hold = await readHold(db, caller.tenant, id);
    return (request.choice ? await readChoice(db, hold) : [hold]).map(({ call }) => call.call.name);
  };
  const answer = await idempotency.once(context, {}, async (attempt) =>
    releases.release(
      caller,
      request.choice ? await releases.choiceOf(caller, id) : [id],
      async (released, tx, writes) => {
        const reply = writeJson(redemptionOf(deps, released, request));
        const [{ hold }] = released as [Released];
        if (attempt)
          writes.rows.push(await ownedAsHold(tx, attempt.row({ reply, releases: true }), caller.tenant, hold.id));
        signal.throwIfAborted();
        return reply;
      },
    ),
  );
  return { ...answer, confirmUnfrozen: () => freezes.confirm(caller, tools) };
}
