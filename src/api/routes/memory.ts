// Memories: writing, finding and erasing them.

import { Type } from "@sinclair/typebox";
import { invalidRequest } from "../../base/errors.ts";
import { instantOf } from "../../base/json/instant.ts";
import { Closed } from "../../base/json/shape.ts";
import type { Collections } from "../../identity/collections.ts";
import {
  BatchReply,
  BatchRequest,
  MemoryChange,
  MemoryRequest,
  MemoryScopeFields,
  ScopeFields,
  SearchReply,
  SearchRequest,
  StoredMemory,
} from "../../memory/shapes.ts";
import type { Draft } from "../../memory/state/write.ts";
import { type EraseDeps, eraseUser } from "../../pipeline/erase.ts";
import { PageOf, PageQuery } from "../../store/page.ts";
import { type Context, type Route, route } from "../route.ts";
import { addressOf, endUserOf, MEMORY_ACCESS, memoryScopeOf, SCOPED } from "./memory-scope.ts";

export function memoryRoutes(deps: EraseDeps & { collections: Collections }): Route[] {
  const { collections } = deps;
  const { memories, retriever } = deps.memory;
  const draftOf = async (context: Context, given: MemoryRequest, shared: ScopeFields = {}): Promise<Draft> => {
    const fields = { ...shared, ...given, user_id: endUserOf(given) ?? endUserOf(shared), entity_id: undefined };
    const occurred_at = given.occurred_at === undefined ? undefined : instantOf(given.occurred_at);
    return { ...given, ...(await memoryScopeOf(collections, context, fields)), occurred_at };
  };
  const one = { path: "/v1/memories/:id", ...MEMORY_ACCESS, query: ScopeFields };
  return [
    route({
      method: "POST",
      path: "/v1/memories",
      summary: "Store a memory",
      ...SCOPED,
      body: MemoryRequest,
      status: 201,
      answers: StoredMemory,
      handle: async (context) => (await memories.add([await draftOf(context, context.body)]))[0],
    }),
    route({
      method: "POST",
      path: "/v1/memories/batch",
      summary: "Store up to 1,000 memories, all or none",
      ...SCOPED,
      body: BatchRequest,
      status: 201,
      answers: BatchReply,
      handle: async (context) => {
        const drafts: Draft[] = [];
        for (const given of context.body.memories) drafts.push(await draftOf(context, given, context.body));
        return { memory_ids: (await memories.add(drafts)).map(({ id }) => id) };
      },
    }),
    route({
      method: "GET",
      path: "/v1/memories",
      summary: "List the current memories of a scope",
      ...SCOPED,
      query: Closed({ ...MemoryScopeFields.properties, ...PageQuery.properties }),
      answers: PageOf(StoredMemory),
      handle: async (context) => memories.list(await memoryScopeOf(collections, context, context.query), context.query),
    }),
    route({
      method: "DELETE",
      path: "/v1/memories",
      summary: "Erase an end user, in one collection or in all of the tenant's",
      ...SCOPED,
      roles: ["agent", "admin"],
      query: Closed(Type.Omit(ScopeFields, ["agent_id"]).properties),
      answers: Closed({ erased_memories: Type.Integer() }),
      handle: async (context) => {
        const { tenant, user_id } = await memoryScopeOf(collections, context, context.query);
        if (user_id === null) throw invalidRequest([{ pointer: "/user_id", message: "is required" }]);
        const { collection_id } = context.query;
        return { erased_memories: await eraseUser(deps, { tenant, collection_id, user_id }) };
      },
    }),
    route({
      method: "GET",
      ...one,
      summary: "Read a memory",
      answers: StoredMemory,
      handle: (context) => memories.get(addressOf(context, context.id, context.query)),
    }),
    route({
      method: "PATCH",
      ...one,
      summary: "Replace a memory with a new one",
      body: MemoryChange,
      answers: StoredMemory,
      handle: (context) => {
        const { id, query, body } = context;
        if (body.content === undefined && body.metadata === undefined) {
          throw invalidRequest([{ pointer: "/content", message: "is required, unless metadata is given" }]);
        }
        return memories.revise(addressOf(context, id, { ...query, ...body }), body);
      },
    }),
    route({
      method: "DELETE",
      ...one,
      summary: "Delete a memory and its earlier versions",
      answers: Closed({}),
      handle: (context) => memories.remove(addressOf(context, context.id, context.query)).then(() => ({})),
    }),
    route({
      method: "POST",
      path: "/v1/search",
      summary: "Find the memories that match a query",
      ...SCOPED,
      body: SearchRequest,
      answers: SearchReply,
      handle: async (context) => {
        const { query, grounding_mode = "soft", limit } = context.body;
        return retriever.search(await memoryScopeOf(collections, context, context.body), query, grounding_mode, limit);
      },
    }),
  ];
}
