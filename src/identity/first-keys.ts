// The keys that a new store starts with.

import { eq } from "drizzle-orm";
import { CountersignError } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import type { Log } from "../base/log.ts";
import type { Ledger } from "../receipts/ledger.ts";
import { keys } from "../store/schema/identity.ts";
import { exclusively } from "../store/sql.ts";
import { DEFAULT_TENANT, type Role } from "./caller.ts";
import { ensureDefaultCollection } from "./collections.ts";
import { issueKey, revokeKeys } from "./keys.ts";

export interface FirstKeys {
  admin: string;
  agent: string;
  approver: string;
  collection_id: string;
}

/**
 * With no `adminKey`, makes three keys on a new store and answers with them, this once. An `adminKey` becomes the
 * first admin key, in place of any earlier one, which is also how a lost one is replaced.
 */
export function ensureFirstKeys(
  ledger: Ledger,
  adminKey: string | undefined,
  log: Log,
): Promise<FirstKeys | undefined> {
  return ledger.transact(async (tx, writes) => {
    const issue = async (role: Role, secret?: string): Promise<string> => {
      const key = { tenant: DEFAULT_TENANT, principal: role, roles: [role], root: role === "admin", secret, by: null };
      return (await issueKey(tx, writes, key)).key;
    };
    await exclusively(tx, "first keys");

    const isNew = (await tx.$count(keys, eq(keys.root, true))) === 0;
    if (adminKey === undefined) {
      if (!isNew) return undefined;
      const made = { admin: await issue("admin"), agent: await issue("agent"), approver: await issue("approver") };
      return { ...made, collection_id: await ensureDefaultCollection(tx, DEFAULT_TENANT) };
    }
    const [known] = await tx
      .select()
      .from(keys)
      .where(eq(keys.hash, digestOf(adminKey)));
    if (known?.root && known.revoked_at === null) return undefined;
    if (known) {
      const what = known.root ? "was replaced earlier" : "is an ordinary key";
      throw new CountersignError(
        "invalid_setting",
        `COUNTERSIGN_ADMIN_KEY ${what}. Set the current one, or a new one.`,
      );
    }
    if (!isNew) log.warn("COUNTERSIGN_ADMIN_KEY is new, so the earlier first admin key is revoked");
    await revokeKeys(tx, writes, eq(keys.root, true), null);
    await issue("admin", adminKey);
    return undefined;
  });
}
