// Hands an approved call, or all those of its choice, to the principal that asked for it, once.

import { type Static, Type } from "@sinclair/typebox";
import { signGrant } from "../approvals/grant.ts";
import type { Released } from "../approvals/release.ts";
import { AnyObject, Closed } from "../base/json/shape.ts";
import { writeJson } from "../base/json/value.ts";
import type { Signer } from "../receipts/signer.ts";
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

function redemptionOf(signer: Signer, released: Released[], { choice }: RedeemRequest): Redemption {
  const tool_calls = released.map(({ hold }) => hold.call.call.tool_call);
  const grants = released.map(({ hold: { id, tenant, principal, call_digest, read_at }, approvers }) =>
    signGrant(signer, { jti: id, aud: tenant, sub: principal, call_digest, approvers }, read_at),
  );
  return {
    message: { content: null, ...released[0]?.reply, role: "assistant", tool_calls },
    ...(grants.length === 1 && { grant: grants[0] }),
    ...(choice && { grants }),
  };
}

export function redeem(
  { idempotency, releases, signer }: PipelineDeps,
  context: RequestContext,
  id: string,
  request: RedeemRequest,
): Promise<PipelineReply> {
  const { caller, cancel } = context;
  return idempotency.once(context, {}, async (attempt) =>
    releases.release(
      caller,
      request.choice ? await releases.choiceOf(caller, id) : [id],
      async (released, tx, writes) => {
        const reply = writeJson(redemptionOf(signer, released, request));
        if (attempt) writes.rows.push(await ownedAsHold(tx, attempt.row({ reply, releases: true }), caller.tenant, id));
        if (cancel.reason) throw cancel.reason;
        return reply;
      },
    ),
  );
}
