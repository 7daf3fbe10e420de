// Turns a bearer key into a caller.

import { and, isNull, type SQL, sql } from "drizzle-orm";
import { CountersignError } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import type { Profile } from "../base/settings/profiles.ts";
import type { Availability } from "../store/availability.ts";
import { batched } from "../store/batch.ts";
import type { Bus } from "../store/bus.ts";
import { BriefCache } from "../store/cache.ts";
import type { Db } from "../store/database.ts";
import { keys } from "../store/schema/identity.ts";
import { anyOf } from "../store/sql.ts";
import { type Caller, hasRole, observingProfile, type Role } from "./caller.ts";
import type { Rates } from "./rates.ts";

const BEARER = /^Bearer +(\S+)$/i;

const revokedKey = (): CountersignError =>
  new CountersignError("invalid_api_key", "The key is unknown or revoked, or the key or session has ended.");

const isNotEnded = sql<boolean>`(${keys.revoked_at} is null and ${keys.signed_out_at} is null)`;

/** @internal */
export const isUsable: SQL<boolean> = sql`(${isNotEnded} and coalesce(${keys.expires_at} > clock_timestamp(), true))`;

/** @internal */
export function callerOf(key: typeof keys.$inferSelect): Caller {
  const { id, hash, tenant, principal, roles, groups, profile, root, issuer } = key;
  const caller = { key_id: id, key_hash: hash, tenant, principal, roles: roles as Role[], groups, profile, root };
  return issuer === null ? caller : { ...caller, via: "oidc" };
}

interface ObservingDeps {
  settings: { profiles: Record<string, Profile> };
  availability: Availability;
}

export class Authenticator {
  /** As last read, by hash: the keys that may be accepted while the database is away. They observe, or read metrics. */
  readonly #lastRead = new Map<string, { caller: Caller; expires_at: Date | null }>();
  readonly #deps: ObservingDeps;
  readonly #cache: BriefCache<Caller | undefined>;
  readonly #load: (hash: string) => Promise<Caller | undefined>;
  readonly #rates: Rates | undefined;

  constructor(db: Db, bus: Bus, deps: ObservingDeps, rates?: Rates) {
    this.#deps = deps;
    bus.subscribe("keys", (hash) => this.#lastRead.delete(hash));
    this.#rates = rates;
    this.#cache = new BriefCache(bus, "keys");
    this.#load = batched(async (hashes: string[]) => {
      const rows = await db
        .select()
        .from(keys)
        .where(and(anyOf(keys.hash, hashes), isUsable));
      const callers = new Map(rows.map((key) => [key.hash, callerOf(key)]));
      for (const hash of hashes) this.#lastRead.delete(hash);
      for (const { hash, profile, expires_at, issuer } of rows) {
        const caller = callers.get(hash) as Caller;
        const mayScrape = issuer === null && hasRole(caller, "auditor");
        if (mayScrape || this.#observes(profile)) this.#lastRead.set(hash, { caller, expires_at });
      }
      return hashes.map((hash) => callers.get(hash));
    });
  }

  /** `authorization` is the header's value. Each call counts against the key's rate limit. */
  authenticate(authorization: string | undefined, outlastsStore = false): Promise<Caller> {
    const secret = BEARER.exec(authorization ?? "")?.[1];
    if (secret !== undefined) return this.#byHash(digestOf(secret), this.#rates, outlastsStore);
    return Promise.reject(
      new CountersignError(
        "invalid_api_key",
        "Send a key in the header Authorization: Bearer KEY, or in x-api-key or api-key.",
      ),
    );
  }

  /** Throws once the key is revoked or has ended. For whatever outlives the check on the request's arrival. */
  async confirm(caller: Caller): Promise<void> {
    if (caller.key_hash !== "") await this.#byHash(caller.key_hash);
  }

  forget(hash: string): void {
    this.#cache.forget(hash);
  }

  /** Call it every few seconds, so that an outage does not bring back a key that another replica has revoked. */
  async rereadObserving(): Promise<void> {
    await Promise.all(Array.from(this.#lastRead.keys(), (hash) => this.#load(hash)));
  }

  #observes(profile: string | null): boolean {
    return observingProfile(this.#deps.settings.profiles, profile) !== undefined;
  }

  #find(hash: string, outlastsStore: boolean): Promise<Caller | undefined> {
    const finding = this.#cache.get(hash, () => this.#load(hash));
    const known = this.#lastRead.get(hash);
    if (!known || !(outlastsStore || this.#observes(known.caller.profile))) return finding;
    const asLastRead = (): Caller | undefined =>
      known.expires_at && known.expires_at <= new Date() ? undefined : known.caller;
    return this.#deps.availability.unlessAway(() => finding, asLastRead);
  }

  async #byHash(hash: string, rates?: Rates, outlastsStore = false): Promise<Caller> {
    const caller = await this.#find(hash, outlastsStore);
    if (!caller) throw revokedKey();
    if (rates) await rates.count(caller.key_id);
    return caller;
  }
}

/** Those of the keys that are not revoked. A vote outlasts its key's expiry, and its voter's signing out. */
export async function liveKeys(db: Db, ids: string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const rows = await db
    .select({ id: keys.id })
    .from(keys)
    .where(and(anyOf(keys.id, ids), isNull(keys.revoked_at)));
  return new Set(rows.map(({ id }) => id));
}

/** As `liveKeys`, with the actor's own, and none can be revoked until the transaction ends. Throws if the actor's has ended. */
export async function lockKeys(tx: Db, actor: Caller, ids: string[]): Promise<Set<string>> {
  // Slack has its own limit on the age of a sign-in, which may be longer than a session.
  const usable = actor.via === "slack" ? isNotEnded : isUsable;
  const rows = await tx
    .select({ id: keys.id, usable })
    .from(keys)
    .where(and(anyOf(keys.id, [actor.key_id, ...ids]), isNull(keys.revoked_at)))
    .for("share");
  if (!rows.some(({ id, usable }) => id === actor.key_id && usable)) throw revokedKey();
  return new Set(rows.map(({ id }) => id));
}
