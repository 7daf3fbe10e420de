// Scores memories by their words: BM25, read in the context of a conversation and of the date that a query names.

import { asksTime, closeness, dateIn } from "../text/dates.ts";
import { termsOf } from "../text/terms.ts";
import { countOf, type Entry, type MemoryIndex, slotOf } from "./index.ts";

const K1 = 1.2;
/** Lower than for documents: a longer memory says more rather than repeating itself. */
const B = 0.3;
/** The share of a term's gain that goes to the turn after a question, the turns beside it, and those beyond. */
const ANSWER = 0.7;
const BESIDE = 0.4;
const BEYOND = 0.3;
const SESSION = 0.3;
const NAMED_SPEAKER = 1.5;
const TELLS_TIME = 1.4;
const MAX_TERMS = 48;

/** From the share of a query's weight that is matched to 0..1: a little over half gives 0.5, and all of it 0.9. */
export const scoreOf = (share: number): number => -Math.expm1(-2.3 * share * share);

/** The terms worth looking up, rarest first. The commonest terms of a long query cost most and decide least. */
export function tellingTerms(index: MemoryIndex, terms: Iterable<string>): string[] {
  const frequency = (term: string): number => index.postings(term).length;
  const known = [...terms].filter(frequency).sort((a, b) => frequency(a) - frequency(b));
  let budget = index.size + 20_000;
  return known.slice(0, MAX_TERMS).filter((term) => {
    budget -= frequency(term);
    return budget >= 0;
  });
}

export function weightOf(index: MemoryIndex, terms: Iterable<string>): number {
  let sum = 0;
  for (const term of terms) sum += index.weight(term);
  return sum;
}

interface Gains {
  /** By slot. */
  turns: Float32Array;
  sessions: Float32Array;
}

/** Each term counts once for a memory: by its own words, or else by the nearest turn that has it. */
function gainsOf(index: MemoryIndex, terms: string[]): Gains {
  const { entries, averageLength } = index;
  const turns = new Float32Array(entries.length);
  const sessions = new Float32Array(index.sessions);
  const ofTerm = new Float32Array(entries.length);
  const mentions = new Uint32Array(index.sessions);
  const credit = (entry: Entry | undefined, gain: number): void => {
    if (!entry) return;
    const more = gain - (ofTerm[entry.slot] as number);
    if (more <= 0) return;
    turns[entry.slot] = (turns[entry.slot] as number) + more;
    ofTerm[entry.slot] = gain;
  };
  for (const term of terms) {
    const weight = index.weight(term);
    ofTerm.fill(0);
    mentions.fill(0);
    for (const posting of index.postings(term)) {
      const entry = entries[slotOf(posting)] as Entry;
      const { session, next, previous } = entry;
      const count = countOf(posting);
      const gain = (weight * count * (K1 + 1)) / (count + K1 * (1 - B + (B * entry.length) / averageLength));
      credit(entry, gain);
      if (!session || entry.speaker === term) continue;
      credit(next, gain * (entry.asks ? ANSWER : BESIDE));
      credit(previous, gain * BESIDE);
      credit(next?.next, gain * BEYOND);
      credit(previous?.previous, gain * BEYOND);
      // The mentions in a session add 1, 1/3, 1/6 and so on, up to twice the weight.
      const seen = (mentions[session.number] as number) + 1;
      mentions[session.number] = seen;
      sessions[session.number] = (sessions[session.number] as number) + (2 * weight) / (seen * (seen + 1));
    }
  }
  return { turns, sessions };
}

/** For each memory, the share of the query's weight that it matches. Valid until the index changes. */
export function matchWords(index: MemoryIndex, query: string): (entry: Entry) => number {
  const terms = new Set(termsOf(query));
  const telling = tellingTerms(index, terms);
  const { turns, sessions } = gainsOf(index, telling);
  const date = dateIn(query, index.years);
  // A date counts as much as the rarest of words.
  const dateWeight = date ? index.weight("") : 0;
  const whole = weightOf(index, date ? new Set(termsOf(date.rest)) : terms) + dateWeight || 1;
  const wantsTime = asksTime(query);
  return (entry) => {
    let gain = turns[entry.slot] as number;
    if (entry.session) gain = (gain + SESSION * (sessions[entry.session.number] as number)) / (1 + SESSION);
    if (date) gain += dateWeight * closeness(entry.memory.occurred_at, date.periods);
    if (gain === 0) return 0;
    if (entry.speaker !== undefined && terms.has(entry.speaker)) gain *= NAMED_SPEAKER;
    if (wantsTime && entry.tellsTime) gain *= TELLS_TIME;
    return gain / whole;
  };
}
