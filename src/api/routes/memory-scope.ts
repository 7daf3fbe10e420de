// Reads the scope of a memory route from its body or query.

import { invalidRequest } from "../../base/errors.ts";
import type { Collections } from "../../identity/collections.ts";
import type { Address } from "../../memory/memories.ts";
import type { MemoryScope } from "../../memory/memory.ts";
import type { MemoryScopeFields, ScopeFields } from "../../memory/shapes.ts";
import { scopeOf } from "../../pipeline/context.ts";
import { requiresCollection, SCOPE_HEADER } from "../context.ts";
import type { Context } from "../route.ts";

export const MEMORY_ACCESS = { roles: ["agent"], optionalKey: true } as const;
export const SCOPED = { ...MEMORY_ACCESS, headers: SCOPE_HEADER } as const;

export function endUserOf({ user_id, entity_id }: ScopeFields): string | undefined {
  if (user_id === undefined || entity_id === undefined || user_id === entity_id) return user_id ?? entity_id;
  throw invalidRequest([
    { pointer: "/entity_id", message: "is another name for user_id, and must not differ from it" },
  ]);
}

export async function memoryScopeOf(
  collections: Collections,
  { caller, request }: Context,
  fields: MemoryScopeFields,
): Promise<MemoryScope> {
  const exchange = { caller, requireCollection: requiresCollection(request) };
  const scope = await scopeOf(collections, exchange, {
    collection_id: fields.collection_id,
    user_id: endUserOf(fields),
  });
  return { ...scope, agent_id: fields.agent_id ?? null, all: fields.scope === "all" };
}

export function addressOf({ caller: { tenant } }: Context, id: string, fields: ScopeFields): Address {
  return { id, tenant, collection_id: fields.collection_id, user_id: endUserOf(fields), agent_id: fields.agent_id };
}
