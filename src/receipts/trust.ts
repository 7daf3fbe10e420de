// The keys that a verifier trusts. They never come from the export, since a forger would bring their own.

import { createPublicKey, type KeyObject, verify } from "node:crypto";
import { decodeJwt, decodeProtectedHeader } from "jose";
import { CountersignError } from "../base/errors.ts";
import { isObject } from "../base/json/value.ts";

export interface Opened<T> {
  /** Undefined when the text is no JWS. */
  claims: T | undefined;
  /** Why the claims cannot be trusted, if so. */
  fault: string | undefined;
}

export class TrustedKeys {
  readonly #keys = new Map<unknown, KeyObject>();

  /** `source` names the JWKS in an error. */
  constructor(jwks: unknown, source: string) {
    const refusal = new CountersignError(
      "invalid_setting",
      `${source} is not a set of Ed25519 public keys. Save the gateway's /.well-known/jwks.json.`,
    );
    const listed = isObject(jwks) && Array.isArray(jwks.keys) ? jwks.keys : [];
    for (const jwk of listed.filter((key) => isObject(key) && key.crv === "Ed25519")) {
      try {
        this.#keys.set(jwk.kid, createPublicKey({ key: jwk, format: "jwk" }));
      } catch {
        throw refusal;
      }
    }
    if (this.#keys.size === 0) throw refusal;
  }

  /** Not through jose, whose WebCrypto call is several times slower. */
  open<T>(jws: string, type: string): Opened<T> {
    try {
      const { kid, typ } = decodeProtectedHeader(jws);
      const claims = decodeJwt<T>(jws);
      const key = this.#keys.get(kid);
      if (!key) return { claims, fault: `is signed by a key that is not trusted (${kid})` };
      const dot = jws.lastIndexOf(".");
      const signed = verify(null, Buffer.from(jws.slice(0, dot)), key, Buffer.from(jws.slice(dot + 1), "base64url"));
      if (!signed) return { claims, fault: "has a wrong signature: it was altered or forged" };
      return { claims, fault: typ === type ? undefined : `is a ${typ}, not a ${type}` };
    } catch {
      return { claims: undefined, fault: "is not a JWS" };
    }
  }
}
