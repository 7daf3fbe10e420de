// The collection and end user that a request is about.

import { invalidRequest } from "../base/errors.ts";
import { collectionIssues } from "../base/options.ts";
import type { Collections } from "../identity/collections.ts";
import type { RequestContext } from "./context.ts";

export interface RequestScope {
  tenant: string;
  collection_id: string;
  user_id: string | null;
}

export async function scopeOf(
  collections: Collections,
  { caller: { tenant }, requireCollection }: Pick<RequestContext, "caller" | "requireCollection">,
  request: { collection_id?: string; user_id?: string },
): Promise<RequestScope> {
  const issues = collectionIssues(requireCollection, request);
  if (issues.length > 0) throw invalidRequest(issues);
  const { id } = await collections.get(tenant, request.collection_id);
  return { tenant, collection_id: id, user_id: request.user_id ?? null };
}
