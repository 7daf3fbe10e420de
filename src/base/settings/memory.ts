// The settings of memory: retrieval, learning and prompts.

import { type Static, type TInteger, type TOptional, type TString, Type } from "@sinclair/typebox";
import { Closed } from "../json/shape.ts";

const count = (initial: number, maximum: number, description: string): TInteger =>
  Type.Integer({ minimum: 1, maximum, default: initial, description });
const model = (description: string): TOptional<TString> => Type.Optional(Type.String({ minLength: 1, description }));

export const MemorySettings = Closed(
  {
    embedding_model: model("A model whose vectors are fused into retrieval. Default: words alone."),
    embedding_timeout_ms: count(2000, 60_000, "How long a request waits for vectors before it goes on by words."),
    unrelated_similarity: Type.Number({
      minimum: 0,
      maximum: 0.9,
      default: 0.25,
      description: "The cosine that the embedding model gives to unrelated texts.",
    }),
    learn_without_user_id: Type.Boolean({
      default: false,
      description: "Lets a request with no `user_id` learn. Its facts enter the prompts of all others that have none.",
    }),
    extraction_model: model("The model that learning jobs ask. Default: that of the request."),
    extraction_attempts: count(4, 10, "Tries before a learning job is `failed`."),
    extraction_max_tokens: count(
      4096,
      1_000_000,
      "Tokens that the model may write in one extraction, thoughts included.",
    ),
    concurrent_jobs: count(16, 1000, "Learning jobs that one replica runs at once."),
    prompt_memories: count(10, 100, "Memories in one prompt."),
    prompt_characters: count(8000, 1_000_000, "Size of the memories in one prompt. Profile facts get as much again."),
    cache_mb: Type.Optional(
      Type.Integer({
        minimum: 1,
        maximum: 65_536,
        description: "Heap for the indexes of recently used scopes. Default: a quarter of Node's heap limit.",
      }),
    ),
  },
  { default: {} },
);
export type MemorySettings = Static<typeof MemorySettings>;
