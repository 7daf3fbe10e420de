// What chat leaves in memory: profile facts, learning jobs, feedback and history.

import { Type } from "@sinclair/typebox";
import { Closed } from "../../base/json/shape.ts";
import type { Collections } from "../../identity/collections.ts";
import { FeedbackRequest, Votes } from "../../memory/feedback.ts";
import { ChatSession } from "../../memory/history.ts";
import { JobStatus } from "../../memory/learning/jobs.ts";
import type { MemoryModule } from "../../memory/module.ts";
import { ProfileFact } from "../../memory/recall/context.ts";
import { factOf } from "../../memory/recall/select.ts";
import { ScopeFields } from "../../memory/shapes.ts";
import { PageQuery } from "../../store/page.ts";
import { type Context, type Route, route } from "../route.ts";
import { addressOf, MEMORY_ACCESS, memoryScopeOf, SCOPED } from "./memory-scope.ts";

export function chatMemoryRoutes({ collections, memory }: { collections: Collections; memory: MemoryModule }): Route[] {
  const { indexes, feedback, jobs, history } = memory;
  const job = {
    method: "GET",
    summary: "Read a learning job",
    ...MEMORY_ACCESS,
    answers: JobStatus,
    handle: ({ caller, id }: Context) => jobs.status(caller.tenant, id),
  } as const;
  const session = { path: "/v1/chat/sessions/:id", ...SCOPED, optionalKey: false };
  return [
    route({
      method: "GET",
      path: "/v1/profile/facts",
      summary: "List the current profile facts of a scope",
      ...SCOPED,
      query: ScopeFields,
      answers: Closed({ facts: Type.Array(ProfileFact) }),
      handle: async (context) => {
        const { facts } = await indexes.open(await memoryScopeOf(collections, context, context.query));
        return { facts: [...facts].map(factOf) };
      },
    }),
    route({
      method: "POST",
      path: "/v1/feedback/relevance",
      summary: "Mark a memory as relevant, or not, to a query",
      ...MEMORY_ACCESS,
      body: FeedbackRequest,
      answers: Votes,
      handle: (context) => {
        const { body } = context;
        return feedback.record(addressOf(context, body.memory_id, body), body.query, body.is_relevant);
      },
    }),
    route({ path: "/v1/memory-jobs/:id", ...job }),
    route({ path: "/v1/memories/jobs/:id", ...job }),
    route({
      method: "GET",
      ...session,
      summary: "Read the history of a chat session",
      query: Closed({ ...ScopeFields.properties, ...PageQuery.properties }),
      answers: ChatSession,
      handle: async (context) =>
        history.read(await memoryScopeOf(collections, context, context.query), context.id, context.query),
    }),
    route({
      method: "DELETE",
      ...session,
      summary: "Delete the history of a chat session",
      query: ScopeFields,
      answers: Closed({}),
      handle: async (context) => {
        await history.remove(await memoryScopeOf(collections, context, context.query), context.id);
        return {};
      },
    }),
  ];
}
