// Tenants that share an upstream key share the provider's store, so a request may refer only to its own tenant's ids.
// What is not recorded is the default tenant's. A gateway with no other tenant therefore writes nothing.

import { notFound } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Continuation } from "../base/protocol.ts";
import { DEFAULT_TENANT } from "../identity/caller.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { providerIds } from "../store/schema/continuations.ts";
import { anyOf } from "../store/sql.ts";

export function ownerRows(tenant: string, continuation: Continuation | undefined, reply: JsonObject): Row[] {
  if (!continuation || tenant === DEFAULT_TENANT) return [];
  return continuation.storedIds(reply).map((id) => row(providerIds, { digest: digestOf(id), tenant }));
}

/** Throws the same 404 for another tenant's id as for one that never was. */
export async function checkOwnIds(db: Db, tenant: string, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const rows = await db
    .selectDistinct()
    .from(providerIds)
    .where(anyOf(providerIds.digest, ids.map(digestOf)));
  const recorded = new Set(rows.map(({ digest }) => digest));
  const own = new Set(rows.flatMap((each) => (each.tenant === tenant ? each.digest : [])));
  const isOwn = (digest: string): boolean => (tenant === DEFAULT_TENANT ? !recorded.has(digest) : own.has(digest));
  const foreign = ids.find((id) => !isOwn(digestOf(id)));
  if (foreign !== undefined) throw notFound("response or item of this tenant has the id", foreign.slice(0, 200));
}
