// Finds the memories that answer a query: by words, and by vectors when there are any.

import type { GroundingMode } from "../base/options.ts";
import type { MemorySettings } from "../base/settings/memory.ts";
import type { Embeddings } from "./embeddings.ts";
import type { MemoryScope } from "./memory.ts";
import { facetsOf } from "./search/facets.ts";
import { type CandidateMemory, candidatesFor, groundingOf } from "./search/ground.ts";
import type { MemoryIndex } from "./search/index.ts";
import { matchVectors } from "./search/semantic.ts";
import type { SearchReply } from "./shapes.ts";
import type { Indexes } from "./state/indexes.ts";

const QUERY_END = 1000;

/** Of a long text, the two ends are read. A question stands before or after the text that it is about. */
export const queryOf = (text: string): string =>
  text.length > 2 * QUERY_END ? `${text.slice(0, QUERY_END)}\n${text.slice(-QUERY_END)}` : text;

export interface Retrieval {
  facets: string[];
  candidates: CandidateMemory[];
  embeddings: SearchReply["embeddings"];
}

export const rounded = (score: number): number => Math.round(score * 10_000) / 10_000;

interface Deps {
  indexes: Indexes;
  embeddings: Embeddings;
  settings: MemorySettings;
}

export class Retriever {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  async retrieve(index: MemoryIndex, text: string, mode: GroundingMode, limit: number): Promise<Retrieval> {
    const { embeddings, settings } = this.#deps;
    const query = queryOf(text);
    const facets = facetsOf(query);
    if (index.size === 0 || query.trim() === "") return { facets, candidates: [], embeddings: "off" };

    const [whole, ...parts] = (await embeddings.promptly(facets.length > 1 ? [query, ...facets] : [query])) ?? [];
    const ofFacets = whole && parts.length === 0 ? [whole] : parts;
    const similarity = whole && (await matchVectors(index, whole, ofFacets, settings.unrelated_similarity));
    return {
      facets,
      candidates: candidatesFor(index, { query, facets, mode, limit, similarity }),
      embeddings: whole ? "used" : settings.embedding_model === undefined ? "off" : "unavailable",
    };
  }

  async search(memoryScope: MemoryScope, query: string, mode: GroundingMode, limit: number): Promise<SearchReply> {
    const index = await this.#deps.indexes.open(memoryScope);
    const { facets, candidates, embeddings } = await this.retrieve(index, query, mode, limit);
    const admitted = candidates.filter(({ refusal }) => !refusal);
    const results = admitted.map(({ memory: { id, content, kind, user_id, session_id, occurred_at }, score }) => ({
      ...{ memory_id: id, content, score: rounded(score), kind, user_id, session_id },
      occurred_at: new Date(occurred_at).toISOString(),
    }));
    return { results, grounding: groundingOf(mode, facets, admitted), embeddings };
  }
}
