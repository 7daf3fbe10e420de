// The collection and end user that a request is about.

import { invalidRequest } from "../base/errors.ts";
import { collectionFaults } from "../contract/options.ts";
import type { Collections } from "../identity/collections.ts";
import type { Exchange } from "./context.ts";

export interface Scope {
  tenant: string;
  collection_id: string;
  user_id: string | null;
}

export async function scopeOf(
  collections: Collections,
  { caller: { tenant }, requireCollection }: Pick<Exchange, "caller" | "requireCollection">,
  request: { collection_id?: string; user_id?: string },
): Promise<Scope> {
  const faults = collectionFaults(requireCollection, request);
  if (faults.length > 0) throw invalidRequest(faults);
  const { id } = await collections.get(tenant, request.collection_id);
  return { tenant, collection_id: id, user_id: request.user_id ?? null };
}
