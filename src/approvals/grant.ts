// Grants: signed proof that one call was approved and released, which a tool server checks offline.

import { type Static, Type } from "@sinclair/typebox";
import { createLocalJWKSet, type JSONWebKeySet, type JWTVerifyGetKey, jwtVerify } from "jose";
import { messageOf } from "../base/errors.ts";
import { Closed } from "../base/json/shape.ts";
import { callDigest } from "../receipts/digests.ts";
import type { Signer } from "../receipts/signer.ts";

const GRANT_TYPE = "countersign-grant+jwt";
export const GRANT_SECONDS = 300;

export const Grant = Closed(
  {
    jti: Type.String({ description: "The hold." }),
    aud: Type.String({ description: "The tenant." }),
    sub: Type.String({ description: "The principal that asked." }),
    iat: Type.Integer(),
    exp: Type.Integer(),
    call_digest: Type.String(),
    approvers: Type.Array(Type.String()),
  },
  { description: `The payload of a JWS of \`typ\` \`${GRANT_TYPE}\`.` },
);
export type Grant = Static<typeof Grant>;

/** @internal */
export function signGrant(signer: Signer, claims: Omit<Grant, "iat" | "exp">, at: Date): string {
  const iat = Math.floor(at.getTime() / 1000);
  return signer.sign(GRANT_TYPE, { ...claims, iat, exp: iat + GRANT_SECONDS } satisfies Grant);
}

export interface GrantExpectation {
  /** The gateway's `/.well-known/jwks.json`, or a key getter such as jose's `createRemoteJWKSet`. */
  jwks: JSONWebKeySet | JWTVerifyGetKey;
  tenant: string;
  /** The call about to run. `arguments` is the exact text that the gateway handed over. */
  call: { name: string; arguments: string };
  /** Records the id atomically, and answers true only the first time. Keep ids for at least five minutes. */
  consume(jti: string): boolean | Promise<boolean>;
}

export class GrantError extends Error {
  override readonly name = "GrantError";
  readonly code: "invalid_grant" | "wrong_call" | "already_used";

  constructor(code: GrantError["code"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Answers with the grant's claims when the call may run, this once. Otherwise it throws. */
export async function verifyGrant(grant: string, { jwks, tenant, call, consume }: GrantExpectation): Promise<Grant> {
  // A JavaScript caller can leave any of these out, and jose would then skip its check.
  if (!jwks || !tenant || typeof call?.arguments !== "string" || typeof consume !== "function") {
    throw new TypeError(
      "verifyGrant needs jwks, tenant, call ({name, arguments} with the arguments as text) and consume",
    );
  }
  const keys = typeof jwks === "function" ? jwks : createLocalJWKSet(jwks);
  const demands = { algorithms: ["EdDSA"], typ: GRANT_TYPE, audience: tenant, requiredClaims: ["jti", "exp"] };
  const { payload } = await jwtVerify<Grant>(grant, keys, demands).catch((cause: unknown) => {
    throw new GrantError("invalid_grant", `The grant is not valid: ${messageOf(cause)}`, { cause });
  });
  if (payload.call_digest !== callDigest(call)) throw new GrantError("wrong_call", "The grant is for another call.");
  if ((await consume(payload.jti)) !== true) throw new GrantError("already_used", "The grant has been used.");
  return payload;
}
