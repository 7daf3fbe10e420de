// Gathers what memory has for one chat request: the text for its prompt, and the account of it for its reply.

import type { Features, GroundingMode } from "../../base/options.ts";
import type { MemorySettings } from "../../base/settings/memory.ts";
import type { Feedback, Votes } from "../feedback.ts";
import type { MemoryScope } from "../memory.ts";
import type { ActionOutcomes, LoggedOutcomes } from "../outcomes.ts";
import { type Retrieval, type Retriever, rounded } from "../retriever.ts";
import { type Grounding, groundingOf } from "../search/ground.ts";
import type { Indexes } from "../state/indexes.ts";
import { keyOf, scopeOf } from "../state/rows.ts";
import type { MemoryContext } from "./context.ts";
import { promptOf, totalOf } from "./prompt.ts";
import { factOf, type SelectedMemories, select } from "./select.ts";

export interface Recall {
  prompt: string | undefined;
  /** The stored texts that are in the prompt. */
  texts: string[];
  /** With learning disabled, until the caller says otherwise. */
  context: MemoryContext;
  grounding: Grounding;
}

interface Deps {
  indexes: Indexes;
  retriever: Retriever;
  feedback: Feedback;
  outcomes: LoggedOutcomes;
  settings: MemorySettings;
}

const NOTHING: SelectedMemories = { facts: [], factsOmitted: false, memories: [], dropped: [] };

function contextOf(
  { facts, memories, dropped }: SelectedMemories,
  embeddings: Retrieval["embeddings"],
  votes: Votes[],
  logged_outcomes: ActionOutcomes[],
): MemoryContext {
  const prompt_used = [...new Set([...memories.map(({ memory }) => memory), ...facts])].map(({ id }) => id);
  const { relevant, not_relevant } = totalOf(votes);
  return {
    memories_used: memories.length,
    memories: memories.map(({ memory, text, score, match }) => ({
      id: memory.id,
      content: text,
      score: rounded(score),
      match,
    })),
    relevance_score: rounded(memories[0]?.score ?? 0),
    profile_injected: facts.length > 0,
    profile_facts: facts.map(factOf),
    grounding_status: "not_verified",
    grounding_score: null,
    retrieval_trace: { considered: prompt_used.concat(dropped.map(({ id }) => id)), prompt_used, dropped, embeddings },
    relevance_feedback: { relevant, not_relevant, memories: votes },
    logged_outcomes,
    memory_learning: { status: "disabled" },
    processing_time_ms: 0,
  };
}

export class Recaller {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  async recall(
    memoryScope: MemoryScope,
    query: string,
    mode: GroundingMode,
    features: Features,
    most = Number.POSITIVE_INFINITY,
  ): Promise<Recall> {
    if (features.memory === false) {
      const grounding: Grounding = { mode, status: "disabled", facets: [] };
      return { prompt: undefined, texts: [], context: contextOf(NOTHING, "off", [], []), grounding };
    }
    const { indexes, retriever, feedback, outcomes, settings } = this.#deps;
    const started = performance.now();
    const key = keyOf(memoryScope);
    const ownKey = memoryScope.all ? keyOf(scopeOf(memoryScope)) : key;
    const index = await indexes.open(memoryScope, key);
    const profile = memoryScope.all ? await indexes.open(scopeOf(memoryScope), ownKey) : index;
    const logged = await outcomes.in(memoryScope, ownKey);
    const votes = index.size > 0 ? await feedback.on(memoryScope, key, query) : [];
    const loaded = performance.now();

    const [limit, budget] = [Math.min(most, settings.prompt_memories), settings.prompt_characters];
    const { facets, candidates, embeddings } = await retriever.retrieve(index, query, mode, limit);
    const retrieved = performance.now();

    const { user_profile = true, personalization = true } = features;
    const switches = { user_profile, personalization };
    const selection =
      index.size > 0 ? select({ index, profile, query, candidates, mode, switches, limit, budget }) : NOTHING;
    const { facts, memories } = selection;
    const prompt =
      selection === NOTHING && logged.length === 0
        ? undefined
        : promptOf({ selection, votes, outcomes: logged, wholeCollection: memoryScope.all === true });
    const context = contextOf(selection, embeddings, votes, logged);
    const { prompt_used } = context.retrieval_trace;
    const grounding = groundingOf(
      mode,
      facets,
      candidates.filter(({ memory }) => prompt_used.includes(memory.id)),
    );

    const ended = performance.now();
    context.processing_time_ms = rounded(ended - started);
    if (features.deep_analytics) {
      context.analytics = {
        memories_in_scope: index.size,
        timings_ms: {
          load: rounded(loaded - started),
          retrieval: rounded(retrieved - loaded),
          prompt: rounded(ended - retrieved),
        },
        scores: candidates.map(({ memory: { id }, lexical, semantic }) => ({
          id,
          lexical: rounded(lexical),
          semantic: rounded(semantic),
        })),
      };
    }
    return {
      prompt,
      texts: [...facts.map(({ content }) => content), ...memories.map(({ text }) => text)],
      context,
      grounding,
    };
  }
}
