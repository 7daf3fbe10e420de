// Every public key that ever signed for this store and is not distrusted, so that old receipts verify after a rotation.

import type { JWK } from "jose";
import { CountersignError } from "../base/errors.ts";
import type { Bus } from "../store/bus.ts";
import { BriefCache } from "../store/cache.ts";
import type { Db } from "../store/database.ts";
import { signingKeys } from "../store/schema/receipts.ts";
import type { Signer } from "./signer.ts";

export function checkTrusted({ publicJwk: { kid } }: Signer, distrusted: string[]): void {
  if (!distrusted.includes(kid)) return;
  const message = `The signing key (${kid}) is in distrusted_signing_keys. Set a new one as COUNTERSIGN_SIGNING_KEY.`;
  throw new CountersignError("invalid_setting", message);
}

export class PublicKeys {
  readonly #db: Db;
  readonly #cache: BriefCache<JWK[]>;
  readonly #distrusted: string[];

  constructor(db: Db, bus: Bus, distrusted: string[]) {
    this.#distrusted = distrusted;
    this.#db = db;
    this.#cache = new BriefCache(bus, "signing-keys");
  }

  /** Call it before the signer signs anything. */
  async publish(signer: Signer): Promise<void> {
    checkTrusted(signer, this.#distrusted);
    const { publicJwk } = signer;
    await this.#db
      .insert(signingKeys)
      .values({ kid: publicJwk.kid, jwk: publicJwk, created_at: new Date() })
      .onConflictDoNothing();
    this.#cache.forget("all");
  }

  async jwks(): Promise<{ keys: JWK[] }> {
    const load = async (): Promise<JWK[]> =>
      (await this.#db.select().from(signingKeys).orderBy(signingKeys.created_at))
        .filter(({ kid }) => !this.#distrusted.includes(kid))
        .map(({ jwk }) => jwk as JWK);
    return { keys: await this.#cache.get("all", load) };
  }
}
