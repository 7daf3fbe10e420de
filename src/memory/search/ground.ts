// Decides which memories answer a query, and which part of it each supports. Search and chat share these rules.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, OneOf } from "../../base/json/shape.ts";
import { GroundingMode } from "../../base/options.ts";
import type { Memory } from "../memory.ts";
import { Best, type Ranked } from "./best.ts";
import { evidenceFor, MAX_EVIDENCE } from "./facets.ts";
import type { IndexEntry, MemoryIndex } from "./index.ts";
import { matchWords, scoreOf } from "./lexical.ts";
import type { Similarity } from "./semantic.ts";

export const Grounding = Closed({
  mode: GroundingMode,
  status: OneOf(["supported", "partial", "no_evidence", "disabled"], {
    description: "Whether all, some or none of the facets have evidence. It says nothing about the model's answer.",
  }),
  facets: Type.Array(
    Closed({
      question: Type.String(),
      status: OneOf(["supported", "no_evidence"]),
      evidence_ids: Type.Array(Type.String()),
    }),
  ),
});
export type Grounding = Static<typeof Grounding>;

/** In soft mode, a candidate below this share of the best score is noise. */
const SOFT_SHARE = 0.03;
const SEMANTIC_EVIDENCE = 0.5;

export interface CandidateMemory {
  memory: Memory;
  score: number;
  lexical: number;
  semantic: number;
  /** The numbers of the facets that it supports. */
  supports: number[];
  /** Why the mode or the limit leaves it out. */
  refusal?: "supports_no_facet" | "weak_match" | "over_limit";
}

export interface Question {
  query: string;
  facets: string[];
  mode: GroundingMode;
  limit: number;
  similarity?: Similarity | undefined;
}

/** Either signal alone can reach any score, and the two add up. */
const fuse = (lexical: number, semantic: number): number => lexical + semantic - lexical * semantic;

/** Best first, with those that are refused. */
export function candidatesFor(
  index: MemoryIndex,
  { query, facets, mode, limit, similarity }: Question,
): CandidateMemory[] {
  const shares = matchWords(index, query);
  const best = new Best(2 * limit);
  for (let slot = shares.length - 1; slot >= 0; slot--) {
    const share = shares[slot] as number;
    const entry = similarity || share > best.floor ? index.entries[slot] : undefined;
    if (entry) best.offer(entry, similarity ? fuse(scoreOf(share), similarity.ofQuery(entry)) : share);
  }

  const found = new Map<IndexEntry, CandidateMemory>();
  const candidateOf = (entry: IndexEntry): CandidateMemory => {
    const known = found.get(entry);
    if (known) return known;
    const lexical = scoreOf(shares[entry.slot] ?? 0);
    const semantic = similarity?.ofQuery(entry) ?? 0;
    const fresh = { memory: entry.memory, score: fuse(lexical, semantic), lexical, semantic, supports: [] };
    found.set(entry, fresh);
    return fresh;
  };
  for (const { entry } of best.ranked) candidateOf(entry);

  const leads = new Set<CandidateMemory>();
  for (const [number, facet] of facets.entries()) {
    const alike: Ranked[] = [...found.keys()]
      .map((entry) => ({ entry, score: similarity?.ofFacet(entry, number) ?? 0 }))
      .filter(({ score }) => score >= SEMANTIC_EVIDENCE)
      .sort((a, b) => b.score - a.score);
    for (const [rank, { entry, score }] of [...evidenceFor(index, facet), ...alike.slice(0, MAX_EVIDENCE)].entries()) {
      const candidate = candidateOf(entry);
      if (!candidate.supports.includes(number)) candidate.supports.push(number);
      if (facets.length === 1 || rank > 0) continue;
      // The best answer to one part is not marked down for the other parts.
      candidate.score = Math.max(candidate.score, score);
      leads.add(candidate);
    }
  }

  const candidates = [...found.values()].sort((a, b) => b.score - a.score);
  const weak = SOFT_SHARE * (candidates[0]?.score ?? 0);
  let room = limit;
  for (const candidate of new Set([...candidates.filter((each) => leads.has(each)), ...candidates])) {
    const supports = candidate.supports.length > 0;
    if (mode === "strict" && !supports) candidate.refusal = "supports_no_facet";
    else if (mode === "soft" && !supports && candidate.score < weak) candidate.refusal = "weak_match";
    else if (room-- <= 0) candidate.refusal = "over_limit";
  }
  return candidates;
}

/** It names only evidence that was `shown`, to the caller or to the model. */
export function groundingOf(mode: GroundingMode, questions: string[], shown: CandidateMemory[]): Grounding {
  const facets = questions.map((question, number): Grounding["facets"][number] => {
    const evidence_ids = shown.filter(({ supports }) => supports.includes(number)).map(({ memory }) => memory.id);
    return { question, status: evidence_ids.length > 0 ? "supported" : "no_evidence", evidence_ids };
  });
  const supported = facets.filter(({ status }) => status === "supported").length;
  return {
    mode,
    status: supported === 0 ? "no_evidence" : supported < facets.length ? "partial" : "supported",
    facets,
  };
}
