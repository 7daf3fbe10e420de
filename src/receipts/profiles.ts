// Records each profile that is added, changed or removed, whether by a reload or between two starts.

import { and, eq, like } from "drizzle-orm";
import { decodeJwt } from "jose";
import { newId } from "../base/ids.ts";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";
import type { Profile } from "../base/settings/profiles.ts";
import { ledger as entries } from "../store/schema/receipts.ts";
import { exclusively } from "../store/sql.ts";
import type { ProfileChange } from "./claims.ts";
import type { Ledger } from "./ledger.ts";

export interface ProfileInUse {
  profile: Profile;
  /** Of its own bundle. */
  bundle_digest: string | null;
}

/** A bundle is known by its digest. Its location may differ between replicas, or hold a secret. */
const settingsOf = ({ bundle: _, ...settings }: Profile): object => settings;

export const profileDigest = (profile: Profile): string => digestOf(canonicalJson(settingsOf(profile)));

/** `tenant` is the operator's. If `inUse` is `all` the profiles, any other was removed. Gives the names that changed. */
export function recordProfiles(
  ledger: Ledger,
  tenant: string,
  inUse: ReadonlyMap<string, ProfileInUse>,
  { all }: { all: boolean },
): Promise<string[]> {
  return ledger.transact(async (tx, writes) => {
    await exclusively(tx, "profiles");
    const earlier = await tx
      .select({ jws: entries.jws })
      .from(entries)
      .where(and(eq(entries.tenant, tenant), like(entries.id, "profile\\_%")))
      .orderBy(entries.id);
    const latest = new Map(earlier.map(({ jws }) => decodeJwt<ProfileChange>(jws)).map((last) => [last.profile, last]));

    const changed: string[] = [];
    for (const name of new Set([...inUse.keys(), ...(all ? latest.keys() : [])])) {
      const [now, last] = [inUse.get(name), latest.get(name)];
      const [profile_digest, bundle_digest] = now ? [profileDigest(now.profile), now.bundle_digest] : [null, null];
      if (last?.profile_digest === profile_digest && last.bundle_digest === bundle_digest) continue;
      const change = !now ? "removed" : last?.profile_digest ? "changed" : "added";
      const claims: ProfileChange = {
        profile: name,
        change,
        mode: now?.profile.mode ?? null,
        profile_digest,
        bundle_digest,
      };
      const details = now && { settings: settingsOf(now.profile) };
      writes.entries.push({ id: newId("profile"), tenant, kind: "profile", claims, details });
      changed.push(name);
    }
    return changed;
  });
}
