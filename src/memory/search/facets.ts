// Splits a question into its parts, and finds the memories whose own words speak to each.

import { closeness, dateIn } from "../text/dates.ts";
import { askedIn, hasTerms } from "../text/terms.ts";
import { Best, type Ranked } from "./best.ts";
import { type IndexEntry, type MemoryIndex, slotOf } from "./index.ts";
import { Scratch, scoreOf, tellingTerms, weightOf } from "./lexical.ts";

const MAX_FACETS = 8;
const MAX_FACET_CHARACTERS = 300;
export const MAX_EVIDENCE = 5;

// Each branch opens with a plain character, which keeps these quick: they run for every chat request.
const SENTENCE_END = /[?!;？！；。]|\.(?<=[^\sA-Z]{3}\.)(?=\s)/g;
/** Not inside "Tom and Ann" or "May 5, 2024". */
const PART_END = /,? (?:(?:and|&) (?:(?![A-Z])|(?<![A-Z][a-z]{0,30} (?:and|&) ))|as well as )|, (?!\d)|[，、]/;

const COURTESY = /^\s*(?:hi|hello|hey|thanks|thank you|ok|okay)[\s.!]*$/i;

const scratch = new Scratch();

const hasSubject = (part: string): boolean => hasTerms(part) && !COURTESY.test(part);

/** The parts that have a subject, in order. Of many, the questions and then the last ones are kept. */
export function facetsOf(query: string): string[] {
  const sentences = query.replace(SENTENCE_END, "$&\n").split("\n");
  const kept: string[][] = sentences.map(() => []);
  let room = MAX_FACETS;
  for (const questions of [true, false]) {
    for (let at = sentences.length - 1; at >= 0 && room > 0; at--) {
      const sentence = sentences[at] as string;
      if ((sentence.endsWith("?") || sentence.endsWith("？")) !== questions) continue;
      const parts = sentence
        .split(PART_END, 2 * MAX_FACETS)
        .filter(hasSubject)
        .slice(0, room);
      kept[at] = parts;
      room -= parts.length;
    }
  }
  const facets: string[] = [];
  for (const parts of kept)
    for (const part of parts) facets.push(part.trim().slice(0, MAX_FACET_CHARACTERS).toWellFormed());
  return facets;
}

/** Memories that hold more than half of the facet's weight. Neighbouring turns lend nothing here. */
export function evidenceFor(index: MemoryIndex, facet: string): Ranked[] {
  const terms = askedIn(facet);
  const telling = tellingTerms(index, terms);
  const whole = weightOf(index, terms);
  const date = dateIn(facet, index.turns.years);
  const dateWeight = date ? whole - weightOf(index, askedIn(date.rest)) : 0;
  // The margin keeps rounding from making an exact half into more.
  const needed = whole * 0.501;
  if (weightOf(index, telling) + dateWeight < needed) return [];

  const held = scratch.zeros(index.entries.length);
  for (const term of telling) {
    const weight = index.weight(term);
    const postings = index.postings(term);
    for (let at = 0; at < postings.length; at++) {
      const slot = slotOf(postings[at] as number);
      held[slot] = (held[slot] as number) + weight;
    }
  }
  const best = new Best(MAX_EVIDENCE);
  for (let slot = held.length - 1; slot >= 0; slot--) {
    let weight = held[slot] as number;
    if (weight === 0 || weight + dateWeight < needed) continue;
    if (date && closeness(index.turns.time[slot] as number, date.periods) > 0.5) weight += dateWeight;
    if (weight >= needed) best.offer(index.entries[slot] as IndexEntry, Math.min(1, weight / whole));
  }
  return best.ranked.map(({ entry, score }) => ({ entry, score: scoreOf(score) }));
}
