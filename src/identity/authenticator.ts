// Turns a bearer key into a caller.

import { and, isNull } from "drizzle-orm";
import { CountersignError } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import { batched } from "../store/batch.ts";
import type { Bus } from "../store/bus.ts";
import { BriefCache } from "../store/cache.ts";
import type { Db } from "../store/database.ts";
import { keys } from "../store/schema/identity.ts";
import { anyOf } from "../store/sql.ts";
import type { Caller, Role } from "./caller.ts";
import type { Rates } from "./rates.ts";

const BEARER = /^Bearer +(\S+)$/i;

export const revokedKey = (): CountersignError =>
  new CountersignError("invalid_api_key", "The key is unknown or revoked.");

export class Authenticator {
  readonly #cache: BriefCache<Caller | undefined>;
  readonly #load: (hash: string) => Promise<Caller | undefined>;
  readonly #rates: Rates | undefined;

  constructor(db: Db, bus: Bus, rates?: Rates) {
    this.#rates = rates;
    this.#cache = new BriefCache(bus, "keys");
    this.#load = batched(async (hashes: string[]) => {
      const rows = await db
        .select()
        .from(keys)
        .where(and(anyOf(keys.hash, hashes), isNull(keys.revoked_at)));
      const callers = new Map<string, Caller>();
      for (const { id, hash, tenant, principal, roles, groups, profile, root } of rows) {
        callers.set(hash, {
          key_id: id,
          key_hash: hash,
          tenant,
          principal,
          roles: roles as Role[],
          groups,
          profile,
          root,
        });
      }
      return hashes.map((hash) => callers.get(hash));
    });
  }

  /** `authorization` is the header's value. Each call counts against the key's rate limit. */
  authenticate(authorization: string | undefined): Promise<Caller> {
    const secret = BEARER.exec(authorization ?? "")?.[1];
    if (secret !== undefined) return this.#byHash(digestOf(secret), this.#rates);
    return Promise.reject(
      new CountersignError(
        "invalid_api_key",
        "Send a key in the header Authorization: Bearer KEY, or in x-api-key or api-key.",
      ),
    );
  }

  /** Throws once the key is revoked. For whatever outlives the check on the request's arrival. */
  async confirm(caller: Caller): Promise<void> {
    if (caller.key_hash !== "") await this.#byHash(caller.key_hash);
  }

  forget(hash: string): void {
    this.#cache.forget(hash);
  }

  async #byHash(hash: string, rates?: Rates): Promise<Caller> {
    const caller = await this.#cache.get(hash, () => this.#load(hash));
    if (!caller) throw revokedKey();
    if (rates) await rates.count(caller.key_id);
    return caller;
  }
}

/** Those of the keys that are not revoked. With `lock`, they cannot be until the transaction ends. */
export async function liveKeys(db: Db, ids: string[], lock = false): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const query = db
    .select({ id: keys.id })
    .from(keys)
    .where(and(anyOf(keys.id, ids), isNull(keys.revoked_at)));
  return new Set((await (lock ? query.for("share") : query)).map(({ id }) => id));
}
