// The bodies of the routes that store and find memories.

import { type Static, type TString, Type } from "@sinclair/typebox";
import { AnyObject, Closed, Name, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import { EndUser, GroundingMode, RequestOptions } from "../base/options.ts";
import { PageOf } from "../store/page.ts";
import { ChangeFields, CreateFields, SearchFields, SearchStatus, WaitField, WriteStatus } from "./hebbrix.ts";
import { KINDS } from "./memory.ts";
import { Grounding } from "./search/ground.ts";

export const MAX_CONTENT = 32_000;

const Text = (): TString =>
  Type.String({ maxLength: MAX_CONTENT, pattern: "\\S", expected: "text of 1 to 32,000 characters, not all spaces" });

export const ScopeFields = Closed({
  ...Type.Pick(RequestOptions, ["collection_id", "user_id", "agent_id"]).properties,
  entity_id: Type.Optional(Type.Unsafe<string>({ ...EndUser, description: "Another name for `user_id`." })),
});
export type ScopeFields = Static<typeof ScopeFields>;

export const MemoryScopeFields = Closed({ ...ScopeFields.properties, scope: RequestOptions.properties.scope });
export type MemoryScopeFields = Static<typeof MemoryScopeFields>;

export const MemoryRequest = Closed({
  content: Text(),
  ...ScopeFields.properties,
  session_id: Type.Optional(Name({ description: "Episodes of one session are read as turns of a conversation." })),
  run_id: Type.Optional(Name()),
  kind: OneOf(KINDS, { default: "episode" }),
  occurred_at: Type.Optional(
    Timestamp({
      pattern: "^[12]",
      expected: "an ISO 8601 time in the years 1000 to 2999",
      description: "Default: now. With no offset, UTC.",
    }),
  ),
  profile_key: Type.Optional(Name({ description: "Makes it a profile fact, which replaces the one with this key." })),
  metadata: Type.Optional(AnyObject({ description: "Kept and returned. It is not searched, and reaches no prompt." })),
  ...CreateFields,
});
export type MemoryRequest = Static<typeof MemoryRequest>;

export const BatchRequest = Closed(
  {
    memories: Type.Array(MemoryRequest, { minItems: 1, maxItems: 1000 }),
    ...ScopeFields.properties,
    run_id: Type.Optional(Name()),
    ...WaitField,
  },
  { description: "Scope fields beside `memories` apply to each memory that lacks them." },
);
export const BatchReply = Closed({ memory_ids: Type.Array(Type.String()), ...WriteStatus });

export const MemoryChange = Closed({
  content: Type.Optional(Text()),
  ...Type.Pick(MemoryRequest, ["metadata"]).properties,
  ...ChangeFields,
  ...ScopeFields.properties,
});
export type MemoryChange = Static<typeof MemoryChange>;

export const StoredMemory = Closed({
  id: Type.String(),
  content: Type.String(),
  kind: OneOf(KINDS),
  status: OneOf(["current", "superseded"]),
  superseded_by: Nullable(Type.String()),
  collection_id: Type.String(),
  user_id: Nullable(Type.String()),
  agent_id: Nullable(Type.String()),
  session_id: Nullable(Type.String()),
  run_id: Nullable(Type.String()),
  profile_key: Nullable(Type.String()),
  metadata: AnyObject(),
  occurred_at: Timestamp(),
  created_at: Timestamp(),
});
export type StoredMemory = Static<typeof StoredMemory>;

export const MemoryPage = Closed({ ...PageOf(StoredMemory).properties, has_more: Type.Boolean() });
export const WrittenMemory = Closed({ ...StoredMemory.properties, ...WriteStatus });

export const SearchRequest = Closed({
  query: Text(),
  limit: Type.Integer({ minimum: 1, maximum: 200, default: 10 }),
  grounding_mode: Type.Optional(GroundingMode),
  ...MemoryScopeFields.properties,
  ...SearchFields,
});

export const SearchReply = Closed({
  results: Type.Array(
    Closed({
      memory_id: Type.String(),
      content: Type.String(),
      score: Type.Number({ description: "A ranking signal from 0 to 1. It is not a probability." }),
      kind: OneOf(KINDS),
      user_id: Nullable(Type.String()),
      session_id: Nullable(Type.String()),
      occurred_at: Timestamp(),
    }),
  ),
  grounding: Grounding,
  embeddings: OneOf(["off", "used", "unavailable"]),
  ...SearchStatus,
});
export type SearchReply = Static<typeof SearchReply>;
