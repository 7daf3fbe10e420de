// Memories: writing, finding and erasing them.

import { Type } from "@sinclair/typebox";
import { invalidRequest } from "../../base/errors.ts";
import { instantOf } from "../../base/json/instant.ts";
import { Closed } from "../../base/json/shape.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Collections } from "../../identity/collections.ts";
import { ListFields, metadataOf, searchStatus, writeStatus } from "../../memory/hebbrix.ts";
import {
  BatchReply,
  BatchRequest,
  MemoryChange,
  MemoryPage,
  MemoryRequest,
  MemoryScopeFields,
  ScopeFields,
  SearchReply,
  SearchRequest,
  StoredMemory,
  WrittenMemory,
} from "../../memory/shapes.ts";
import type { Draft } from "../../memory/state/write.ts";
import { type EraseDeps, eraseUser } from "../../pipeline/erase.ts";
import type { Idempotency, IdempotentAttempt } from "../../pipeline/idempotency.ts";
import { PageQuery } from "../../store/page.ts";
import { IDEMPOTENCY_HEADER, runPipeline } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";
import { addressOf, endUserOf, MEMORY_ACCESS, memoryScopeOf, SCOPED } from "./memory-scope.ts";

export function memoryRoutes(deps: EraseDeps & { collections: Collections; idempotency: Idempotency }): Route[] {
  const { collections, idempotency } = deps;
  const { memories, retriever } = deps.memory;
  const draftOf = async (
    context: Context,
    given: MemoryRequest,
    shared: Partial<MemoryRequest> = {},
  ): Promise<Draft> => {
    const fields = { ...shared, ...given, user_id: endUserOf(given) ?? endUserOf(shared), entity_id: undefined };
    const occurred_at = given.occurred_at === undefined ? undefined : instantOf(given.occurred_at);
    const scope = await memoryScopeOf(collections, context, fields);
    return { ...given, ...scope, run_id: fields.run_id, metadata: metadataOf(given), occurred_at };
  };
  const store = (context: Context, drafts: Draft[], answer: (stored: StoredMemory[]) => object): Promise<void> => {
    const write = async (attempt: IdempotentAttempt | undefined): Promise<string> => {
      const replyRow =
        attempt &&
        ((stored: StoredMemory[]) => {
          // The stored reply commits with the memories, so whatever erases one of them finds it by these ids.
          attempt.erasable = { memory_ids: stored.map(({ id }) => id), review: async () => {} };
          return attempt.row({ reply: writeJson(answer(stored)), releases: false });
        });
      return writeJson(answer(await memories.add(drafts, replyRow)));
    };
    context.reply.code(201);
    return runPipeline(context, (request) => idempotency.once(request, {}, write));
  };
  const storing = { ...SCOPED, headers: { ...SCOPED.headers, ...IDEMPOTENCY_HEADER }, status: 201 };
  const one = { path: "/v1/memories/:id", ...MEMORY_ACCESS, query: ScopeFields };
  return [
    route({
      method: "POST",
      path: "/v1/memories",
      summary: "Store a memory",
      ...storing,
      body: MemoryRequest,
      answers: WrittenMemory,
      handle: async (context) =>
        store(context, [await draftOf(context, context.body)], (stored) => ({
          ...stored[0],
          ...writeStatus(context.body, stored),
        })),
    }),
    route({
      method: "POST",
      path: "/v1/memories/batch",
      summary: "Store up to 1,000 memories, all or none",
      ...storing,
      body: BatchRequest,
      answers: BatchReply,
      handle: async (context) => {
        const drafts: Draft[] = [];
        for (const given of context.body.memories) drafts.push(await draftOf(context, given, context.body));
        return store(context, drafts, (stored) => ({
          memory_ids: stored.map(({ id }) => id),
          ...writeStatus(context.body, stored),
        }));
      },
    }),
    route({
      method: "GET",
      path: "/v1/memories",
      summary: "List the current memories of a scope",
      ...SCOPED,
      query: Closed({ ...MemoryScopeFields.properties, ...PageQuery.properties, ...ListFields }),
      answers: MemoryPage,
      handle: async (context) => {
        const page = await memories.list(await memoryScopeOf(collections, context, context.query), context.query);
        return { ...page, has_more: page.next_cursor !== null };
      },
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
      answers: WrittenMemory,
      handle: async (context) => {
        const { id, query, body } = context;
        if (body.content === undefined && body.metadata === undefined) {
          throw invalidRequest([{ pointer: "/content", message: "is required, unless metadata is given" }]);
        }
        const revision = await memories.revise(addressOf(context, id, { ...query, ...body }), body);
        return { ...revision, ...writeStatus(body, [revision]) };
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
        const { query, grounding_mode = "soft", limit, search_type } = context.body;
        const found = await retriever.search(
          await memoryScopeOf(collections, context, context.body),
          query,
          grounding_mode,
          limit,
        );
        return search_type ? { ...found, ...searchStatus(found.results, found.grounding.status) } : found;
      },
    }),
  ];
}
