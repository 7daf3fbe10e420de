// Chooses the profile facts and memories that fit in a prompt.

import type { GroundingMode } from "../../base/options.ts";
import type { Memory } from "../memory.ts";
import type { CandidateMemory } from "../search/ground.ts";
import type { MemoryIndex } from "../search/index.ts";
import type { Dropped, ProfileFact } from "./context.ts";
import { asksAboutMemory, refuseCoincidences } from "./relevance.ts";

const SAFETY = /^safety|allerg|prohibit/i;
const STYLE =
  /^(?:style\b|(?:(?:preferred|preference|response|reply|communication)[._])?(?:tone|language|format|style)$)/i;
/** Safety facts have this many budgets to themselves. */
const SAFETY_BUDGETS = 8;
const RECENT = 5;
const DAY_MS = 86_400_000;
const MAX_LISTED = 100;
/** What a line of the prompt costs besides its text. */
const LINE = 40;

export interface RecallFeatures {
  user_profile: boolean;
  personalization: boolean;
}

export interface Shown extends CandidateMemory {
  /** Its content, cut if that alone would take over half the budget. */
  text: string;
  match: "evidence" | "candidate" | "recent";
}

export interface SelectedMemories {
  facts: Memory[];
  /** Whether the budget left out a profile fact. */
  factsOmitted: boolean;
  memories: Shown[];
  dropped: Dropped[];
}

export function factOf({ id, content, profile_key, occurred_at }: Memory): ProfileFact {
  return { key: profile_key ?? "", content, memory_id: id, occurred_at: new Date(occurred_at).toISOString() };
}

/** The switch that keeps a profile fact out of the prompt, whichever way it would enter. */
function switchedOff({ profile_key }: Memory, switches: RecallFeatures): `${keyof RecallFeatures}_off` | undefined {
  if (profile_key === null) return undefined;
  const feature = STYLE.test(profile_key) ? "personalization" : "user_profile";
  return switches[feature] ? undefined : `${feature}_off`;
}

/** No score is involved. The newest come first when not all fit. */
function selectFacts(profile: MemoryIndex, switches: RecallFeatures, budget: number, dropped: Dropped[]): Memory[] {
  const room = { safety: SAFETY_BUDGETS * budget, other: budget };
  const chosen = { safety: [] as Memory[], other: [] as Memory[] };
  for (const fact of [...profile.facts].reverse()) {
    if (switchedOff(fact, switches)) continue;
    const group = SAFETY.test(fact.profile_key ?? "") ? "safety" : "other";
    if (fact.content.length + LINE <= room[group]) {
      room[group] -= fact.content.length + LINE;
      chosen[group].push(fact);
    } else if (dropped.length < MAX_LISTED) {
      dropped.push({ id: fact.id, reason: "over_budget" });
    }
  }
  return [...chosen.safety.reverse(), ...chosen.other.reverse()];
}

/** Equal for memories that would say the same in a prompt. The same words on another day may be another event. */
function lineKey({ user_id, occurred_at }: Memory, text: string): string {
  return `${user_id ?? ""}\n${Math.floor(occurred_at / DAY_MS)}\n${text.trim().replace(/\s+/g, " ").toLowerCase()}`;
}

export interface SelectionInput {
  index: MemoryIndex;
  /** The request's own scope, even when it reads the whole collection. */
  profile: MemoryIndex;
  query: string;
  candidates: CandidateMemory[];
  mode: GroundingMode;
  switches: RecallFeatures;
  limit: number;
  budget: number;
}

export function select({
  index,
  profile,
  query,
  candidates,
  mode,
  switches,
  limit,
  budget,
}: SelectionInput): SelectedMemories {
  const dropped: Dropped[] = [];
  const facts = selectFacts(profile, switches, budget, dropped);
  const factsOmitted = dropped.length > 0;
  if (mode !== "off") refuseCoincidences(index, query, candidates);
  const offersRecent = mode !== "strict" && candidates.every(({ refusal }) => refusal) && asksAboutMemory(query);
  const recent = offersRecent ? index.latest(Math.min(limit, RECENT)) : [];
  const unscored = recent.map(
    (memory): CandidateMemory => ({ memory, score: 0, lexical: 0, semantic: 0, supports: [] }),
  );

  const memories: Shown[] = [];
  const lines = new Set<string>();
  let room = budget;
  // The places under the limit that duplicates took.
  let freed = 0;
  for (const candidate of [...candidates, ...unscored]) {
    const { memory, supports } = candidate;
    const { content } = memory;
    const text = content.length > budget / 2 ? `${content.slice(0, budget / 2).toWellFormed()} [cut]` : content;
    const line = lineKey(memory, text);
    const promoted = candidate.refusal === "over_limit" && freed > 0;
    const reason =
      switchedOff(memory, switches) ??
      (lines.has(line) ? "duplicate" : undefined) ??
      (promoted ? undefined : candidate.refusal) ??
      (text.length + LINE > room ? "over_budget" : undefined);
    if (reason === "duplicate" && !candidate.refusal) freed++;
    if (reason) {
      dropped.push({ id: memory.id, reason });
      continue;
    }
    if (promoted) freed--;
    lines.add(line);
    room -= text.length + LINE;
    const match = recent.length > 0 ? "recent" : supports.length > 0 ? "evidence" : "candidate";
    memories.push({ ...candidate, text, match });
  }

  // A memory that one route left out may have entered by the other.
  const seen = new Set([...facts, ...memories.map(({ memory }) => memory)].map(({ id }) => id));
  return { facts, factsOmitted, memories, dropped: dropped.filter(({ id }) => !seen.has(id) && seen.add(id)) };
}
