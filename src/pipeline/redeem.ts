// Hands an approved call to the principal that asked for it, once.

import { type Static, Type } from "@sinclair/typebox";
import { signGrant } from "../approvals/grant.ts";
import type { Released } from "../approvals/release.ts";
import { AnyObject, Closed } from "../json/shape.ts";
import { writeJson } from "../json/value.ts";
import type { Signer } from "../receipts/signer.ts";
import type { Exchange, Reply } from "./exchange.ts";
import type { PipelineParts } from "./parts.ts";

export const Redemption = Closed({
  message: AnyObject({ description: "An assistant message with the stored call, ready for the conversation." }),
  grant: Type.String({ description: "A JWS that `verifyGrant` checks. It lasts five minutes." }),
});
export type Redemption = Static<typeof Redemption>;

function redemptionOf(signer: Signer, { hold, approvers, reply }: Released): Redemption {
  const { id, tenant, principal, call_digest } = hold;
  return {
    message: { content: null, ...reply, role: "assistant", tool_calls: [hold.call.call.tool_call] },
    grant: signGrant(signer, { jti: id, aud: tenant, sub: principal, call_digest, approvers }, hold.read_at),
  };
}

export function redeem(
  { idempotency, releases, signer }: PipelineParts,
  exchange: Exchange,
  id: string,
): Promise<Reply> {
  const { caller, cancel } = exchange;
  return idempotency.once(exchange, {}, (attempt) =>
    releases.release(caller, [id], ([released], _tx, writes) => {
      if (cancel.reason) throw cancel.reason;
      const reply = writeJson(redemptionOf(signer, released as Released));
      if (attempt) writes.rows.push(attempt.row({ reply, releases: true }));
      return reply;
    }),
  );
}
