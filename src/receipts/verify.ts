// Follows the chains of an export, and holds them against its checkpoint and an earlier one.

import { createPublicKey, type KeyObject, verify } from "node:crypto";
import { decodeJwt, decodeProtectedHeader } from "jose";
import { CountersignError } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import { isObject } from "../base/json/value.ts";
import type { Checkpoint, Head } from "./checkpoint.ts";
import type { EntryClaims } from "./claims.ts";

const range = (first: number, last: number): string =>
  first === last ? `entry ${first} is` : `entries ${first} to ${last} are`;

function breakBetween(last: Head | undefined, { chain, seq, prev }: EntryClaims): string | undefined {
  const expected = (last?.seq ?? 0) + 1;
  if (seq > expected) return `${range(expected, seq - 1)} missing from ${chain} before it, or out of order`;
  if (seq < expected) return `is entry ${seq} of ${chain} but follows entry ${expected - 1}: repeated or out of order`;
  return prev === (last?.digest ?? null) ? undefined : `does not follow from the entry before it in ${chain}`;
}

/** Keeps one head for each chain, whatever the number of entries. */
export class ChainVerifier {
  readonly #heads = new Map<string, Head>();
  readonly #earlier: Checkpoint | undefined;
  readonly #earlierHeads: ReadonlyMap<string, Head>;
  #tenant: string | undefined;

  constructor(earlier: Checkpoint | undefined) {
    this.#earlier = earlier;
    this.#earlierHeads = new Map(earlier?.heads.map((head) => [head.chain, head]));
  }

  get chains(): number {
    return this.#heads.size;
  }

  /** What is wrong with the place of this entry. */
  follow(jws: string, claims: EntryClaims): string[] {
    const { chain, seq, tenant } = claims;
    const head = { chain, seq, digest: digestOf(jws) };
    const last = this.#heads.get(chain);
    const earlier = this.#earlierHeads.get(chain);
    if (!last || seq > last.seq) this.#heads.set(chain, head);
    this.#tenant ??= tenant;
    return [
      breakBetween(last, claims),
      tenant !== this.#tenant && "belongs to another tenant",
      earlier?.seq === seq && earlier.digest !== head.digest && "is not the entry that the earlier checkpoint names",
    ].filter((issue) => typeof issue === "string");
  }

  /** What the export lacks or adds, once it has been read. */
  conclude(checkpoint: Checkpoint): string[] {
    const named = new Map(checkpoint.heads.map((head) => [head.chain, head]));
    const issues = this.#lost(checkpoint, "the checkpoint");
    for (const { chain, seq, digest } of this.#heads.values()) {
      const head = named.get(chain);
      if (!head || seq > head.seq) issues.push(`${chain} has entries that the checkpoint does not cover`);
      else if (seq === head.seq && digest !== head.digest) issues.push(`${chain} ends in another entry than it should`);
    }
    const earlier = this.#earlier;
    if (!earlier) return issues;
    if (earlier.tenant !== checkpoint.tenant) return [...issues, "the earlier checkpoint is another tenant's"];
    if (earlier.iat > checkpoint.iat) return [...issues, "the earlier checkpoint is later than this export"];
    return [...issues, ...this.#lost(earlier, "the earlier checkpoint")];
  }

  #lost({ heads }: Checkpoint, witness: string): string[] {
    return heads.flatMap(({ chain, seq }) => {
      const found = this.#heads.get(chain)?.seq ?? 0;
      if (found >= seq) return [];
      if (found === 0) return `all of ${chain} is missing, though ${witness} has it`;
      return `${range(found + 1, seq)} missing from the end of ${chain}, which ${witness} has whole`;
    });
  }
}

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
