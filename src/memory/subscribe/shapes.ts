// What opens a subscription, what feeds it, and what it pushes.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, Nullable, OneOf, Timestamp } from "../../base/json/shape.ts";
import { KINDS } from "../memory.ts";
import { ScopeFields } from "../shapes.ts";

export const SubscribeRequest = Closed(
  {
    ...ScopeFields.properties,
    kind_filter: Type.Array(OneOf(KINDS), { maxItems: 16, default: [], description: "Empty: every kind." }),
    confidence_threshold: Type.Number({ minimum: 0, maximum: 1, default: 0.5, description: "The least score pushed." }),
    time_scope_us: Type.Integer({
      minimum: 0,
      default: 0,
      description: "Only memories that occurred in this many microseconds before the match. 0: no limit.",
    }),
    tenant_id: Type.Optional(Type.String({ description: "Ignored: the tenant is the key's." })),
  },
  { description: "With no end user and no agent, the whole collection is matched." },
);
export type SubscribeRequest = Static<typeof SubscribeRequest>;
export type Filters = Pick<SubscribeRequest, "kind_filter" | "confidence_threshold" | "time_scope_us">;

export const FeedRequest = Closed({ text: Type.String({ description: "Whole words: a feed's end ends a word." }) });

export const Opened = Closed({ subscription_id: Type.Integer() });

export const Push = Closed({
  ...Opened.properties,
  memory: Closed({
    memory_id: Type.String(),
    content: Type.String(),
    kind: OneOf(KINDS),
    entity_id: Nullable(Type.String()),
    created_at: Timestamp(),
  }),
  score: Type.Number({ description: "From 0 to 1: how much of the memory the text covers." }),
  confidence: Type.Number({ description: "The same as `score`." }),
  strategy: OneOf(["similarity"]),
  chunk_offset: Type.Integer({ description: "The feed that caused it, counting from 0." }),
  sequence_number: Type.Integer({ description: "Counts this subscription's pushes from 1." }),
  push_timestamp_us: Type.Integer(),
});
export type Push = Static<typeof Push>;
