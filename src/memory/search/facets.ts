// Splits a question into its parts, and finds the memories whose own words speak to each.

import { closeness, dateIn } from "../text/dates.ts";
import { termsOf } from "../text/terms.ts";
import { Best, type Ranked } from "./best.ts";
import { type Entry, type MemoryIndex, slotOf } from "./index.ts";
import { scoreOf, tellingTerms, weightOf } from "./lexical.ts";

const MAX_FACETS = 8;
const MAX_FACET_CHARACTERS = 500;
export const MAX_EVIDENCE = 5;

const SENTENCE_END = /(?<=[?!;？！；。\n])|(?<=\p{Ll}{3}\.)\s/u;
/** Not inside "Tom and Ann" or "May 5, 2024". */
const PART_END = /(?<!\p{Lu}\p{L}{0,30}),? (?:and|as well as|plus) |,? and (?!\p{Lu})|, (?!\d)|[，、]/u;

/** The parts that have a subject. Of many, the questions and then the last ones are kept. */
export function facetsOf(query: string): string[] {
  const sentences = query.split(SENTENCE_END);
  const partsOf = (some: string[]): string[] => [
    ...new Set(
      some
        .flatMap((sentence) => sentence.split(PART_END))
        .map((part) => part.trim().slice(0, MAX_FACET_CHARACTERS).toWellFormed())
        .filter((part) => termsOf(part).length > 0),
    ),
  ];
  const parts = partsOf(sentences);
  if (parts.length <= MAX_FACETS) return parts;
  const asked = partsOf(sentences.filter((sentence) => /[?？]/.test(sentence)));
  return (asked.length > 0 ? asked : parts).slice(-MAX_FACETS);
}

/** Memories that hold more than half of the facet's weight. Neighbouring turns lend nothing here. */
export function evidenceFor(index: MemoryIndex, facet: string): Ranked[] {
  const terms = new Set(termsOf(facet));
  const telling = tellingTerms(index, terms);
  const whole = weightOf(index, terms);
  const date = dateIn(facet, index.years);
  const dateWeight = date ? whole - weightOf(index, new Set(termsOf(date.rest))) : 0;
  // The margin keeps rounding from making an exact half into more.
  const needed = whole * 0.501;
  if (weightOf(index, telling) + dateWeight < needed) return [];

  const held = new Float32Array(index.entries.length);
  for (const term of telling) {
    const weight = index.weight(term);
    for (const posting of index.postings(term)) held[slotOf(posting)] = (held[slotOf(posting)] as number) + weight;
  }
  const best = new Best(MAX_EVIDENCE);
  for (let slot = held.length - 1; slot >= 0; slot--) {
    let weight = held[slot] as number;
    if (weight === 0 || weight + dateWeight < needed) continue;
    const entry = index.entries[slot] as Entry;
    if (date && closeness(entry.memory.occurred_at, date.periods) > 0.5) weight += dateWeight;
    if (weight >= needed) best.offer(entry, Math.min(1, weight / whole));
  }
  return best.ranked.map(({ entry, score }) => ({ entry, score: scoreOf(score) }));
}
