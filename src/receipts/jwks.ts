// Every public key that ever signed for this store, so that old receipts verify after a rotation.

import type { JWK } from "jose";
import type { Bus } from "../store/bus.ts";
import { BriefCache } from "../store/cache.ts";
import type { Db } from "../store/database.ts";
import { signingKeys } from "../store/schema/receipts.ts";
import type { Signer } from "./signer.ts";

export class PublicKeys {
  readonly #db: Db;
  readonly #cache: BriefCache<JWK[]>;

  constructor(db: Db, bus: Bus) {
    this.#db = db;
    this.#cache = new BriefCache(bus, "signing-keys");
  }

  /** Call it before the signer signs anything. */
  async publish({ publicJwk }: Signer): Promise<void> {
    await this.#db
      .insert(signingKeys)
      .values({ kid: publicJwk.kid, jwk: publicJwk, created_at: new Date() })
      .onConflictDoNothing();
    this.#cache.forget("all");
  }

  async jwks(): Promise<{ keys: JWK[] }> {
    const load = async (): Promise<JWK[]> =>
      (await this.#db.select().from(signingKeys).orderBy(signingKeys.created_at)).map(({ jwk }) => jwk as JWK);
    return { keys: await this.#cache.get("all", load) };
  }
}
