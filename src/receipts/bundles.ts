// Keeps every bundle by its digest, so that any verdict can be reproduced, and records each change of the active one.

import { and, desc, eq, like } from "drizzle-orm";
import { decodeJwt } from "jose";
import { newId } from "../base/ids.ts";
import type { Db } from "../store/database.ts";
import { bundles, ledger as entries } from "../store/schema/receipts.ts";
import { exclusively } from "../store/sql.ts";
import type { Ledger } from "./ledger.ts";

/** `tenant` is the operator's, since a bundle serves them all. */
export function recordBundle(
  ledger: Ledger,
  tenant: string,
  { digest, archive }: { digest: string; archive: Uint8Array },
  role: "active" | "shadow" | "profile",
): Promise<void> {
  return ledger.transact(async (tx, writes) => {
    await exclusively(tx, "bundle");
    await tx
      .insert(bundles)
      .values({ digest, archive_base64: Buffer.from(archive).toString("base64"), created_at: new Date() })
      .onConflictDoNothing();
    if (role !== "active") return;
    const [last] = await tx
      .select({ jws: entries.jws })
      .from(entries)
      .where(and(eq(entries.tenant, tenant), like(entries.id, "bundle\\_%")))
      .orderBy(desc(entries.id))
      .limit(1);
    if (last && decodeJwt(last.jws).bundle_digest === digest) return;
    writes.entries.push({ id: newId("bundle"), tenant, kind: "bundle", claims: { bundle_digest: digest } });
  });
}

export async function storedBundle(db: Db, digest: string): Promise<Buffer | undefined> {
  const [found] = await db.select().from(bundles).where(eq(bundles.digest, digest));
  return found && Buffer.from(found.archive_base64, "base64");
}
