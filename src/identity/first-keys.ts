// The keys that a new store starts with.

import { eq } from "drizzle-orm";
import { CountersignError } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../base/settings/settings.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import { keys } from "../store/schema/identity.ts";
import { exclusively } from "../store/sql.ts";
import { DEFAULT_TENANT, type Role } from "./caller.ts";
import { ensureDefaultCollection } from "./collections.ts";
import { issueKey, type KeyToIssue, revokeKeys } from "./keys.ts";

export interface FirstKeys {
  admin: string;
  agent?: string;
  approver: string;
  collection_id: string;
}

async function issue(tx: Db, writes: Writes, role: Role, more?: Partial<KeyToIssue>): Promise<string> {
  const key = { tenant: DEFAULT_TENANT, principal: role, roles: [role], root: role === "admin", by: null };
  return (await issueKey(tx, writes, { ...key, ...more })).key;
}

/** The lock is held either way. */
async function lockIfNew(tx: Db): Promise<boolean> {
  await exclusively(tx, "first keys");
  return (await tx.$count(keys, eq(keys.root, true))) === 0;
}

/** Undefined unless the store is new. @internal */
export async function issueFirstKeys(
  tx: Db,
  writes: Writes,
  { agent, adminKey }: { agent: Partial<KeyToIssue> | undefined; adminKey?: string | undefined },
): Promise<FirstKeys | undefined> {
  if (!(await lockIfNew(tx))) return undefined;
  return {
    admin: await issue(tx, writes, "admin", { secret: adminKey }),
    ...(agent && { agent: await issue(tx, writes, "agent", agent) }),
    approver: await issue(tx, writes, "approver"),
    collection_id: await ensureDefaultCollection(tx, DEFAULT_TENANT),
  };
}

/**
 * With no `admin_key`, makes the keys of a new store and answers with them, this once. An `admin_key` becomes the
 * first admin key, in place of any earlier one, which is also how a lost one is replaced.
 */
export function ensureFirstKeys(
  ledger: Ledger,
  { admin_key: adminKey, profiles }: Pick<Settings, "admin_key" | "profiles">,
  log: Log,
): Promise<FirstKeys | undefined> {
  return ledger.transact(async (tx, writes) => {
    // An agent key with no profile would escape those that the operator has defined.
    const agent = Object.keys(profiles).length === 0 ? {} : undefined;
    if (adminKey === undefined) return issueFirstKeys(tx, writes, { agent });
    const isNew = await lockIfNew(tx);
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
    await issue(tx, writes, "admin", { secret: adminKey });
    return undefined;
  });
}
