// What a reply says about the memory that went into its prompt.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, OneOf, Timestamp } from "../../base/json/shape.ts";
import { Votes } from "../feedback.ts";
import { ActionOutcomes } from "../outcomes.ts";
import { SearchReply } from "../shapes.ts";

const Ids = (description: string) => Type.Array(Type.String(), { description });

export const ProfileFact = Closed({
  key: Type.String(),
  content: Type.String(),
  memory_id: Type.String({ description: "Its source. Change or delete that memory to change the fact." }),
  occurred_at: Timestamp(),
});
export type ProfileFact = Static<typeof ProfileFact>;

const Learning = Closed({
  status: OneOf(["queued", "disabled", "skipped"]),
  reason: Type.Optional(
    OneOf(["no_user_id", "no_user_text", "trivial", "erased"], {
      description:
        "Why it was skipped: the request has no `user_id`, no user text ends it, that text states nothing, or its scope was erased meanwhile.",
    }),
  ),
  job_id: Type.Optional(Type.String()),
  poll_url: Type.Optional(Type.String({ description: "A path from the gateway's root." })),
});

const Dropped = Closed({
  id: Type.String(),
  reason: OneOf([
    "supports_no_facet",
    "weak_match",
    "duplicate",
    "over_limit",
    "over_budget",
    "user_profile_off",
    "personalization_off",
  ]),
});
export type Dropped = Static<typeof Dropped>;

export const MemoryContext = Closed({
  memories_used: Type.Integer({ description: "Memories in the prompt. The model may not have used them." }),
  memories: Type.Array(
    Closed({
      id: Type.String(),
      content: Type.String(),
      score: Type.Number(),
      match: OneOf(["evidence", "candidate", "recent"], {
        description:
          "It supports a facet, it matches more weakly, or it is among the latest and the user asks what is remembered.",
      }),
    }),
  ),
  relevance_score: Type.Number({ description: "The best score. It is a ranking signal, not a probability." }),
  profile_injected: Type.Boolean(),
  profile_facts: Type.Array(ProfileFact),
  grounding_status: Type.Literal("not_verified", { description: "The gateway does not check the model's answer." }),
  grounding_score: Type.Null(),
  retrieval_trace: Closed({
    considered: Ids("Each is in one of the next two lists."),
    prompt_used: Ids("Memories and profile facts."),
    dropped: Type.Array(Dropped),
    embeddings: SearchReply.properties.embeddings,
  }),
  relevance_feedback: Closed({ relevant: Type.Integer(), not_relevant: Type.Integer(), memories: Type.Array(Votes) }),
  logged_outcomes: Type.Array(ActionOutcomes),
  memory_learning: Learning,
  processing_time_ms: Type.Number(),
  analytics: Type.Optional(
    Closed({
      memories_in_scope: Type.Integer(),
      timings_ms: Closed({ load: Type.Number(), retrieval: Type.Number(), prompt: Type.Number() }),
      scores: Type.Array(Closed({ id: Type.String(), lexical: Type.Number(), semantic: Type.Number() })),
    }),
  ),
});
export type MemoryContext = Static<typeof MemoryContext>;
