// Scores memories by their words: BM25, read in the context of a conversation and of the date that a query names.

import { asksTime, closeness, dateIn } from "../text/dates.ts";
import { askedIn } from "../text/terms.ts";
import { countOf, type MemoryIndex, slotOf } from "./index.ts";
import { ASKS, NONE, TELLS_TIME } from "./turns.ts";

/** A buffer that queries share, since allocating one for each is slow in a large scope. */
export class Scratch {
  #values = new Float32Array(0);

  /** Valid until the next call, so it must not be held across an `await`. */
  zeros(length: number): Float32Array {
    if (length > this.#values.length) this.#values = new Float32Array(2 * length);
    return this.#values.subarray(0, length).fill(0);
  }
}

const K1 = 1.2;
/** Lower than for documents: a longer memory says more rather than repeating itself. */
const B = 0.3;
/** The share of a term's gain that goes to the turn after a question, the turns beside it, and those beyond. */
const ANSWER = 0.7;
const BESIDE = 0.4;
const BEYOND = 0.3;
const SESSION = 0.3;
const NAMED_SPEAKER = 1.5;
const TIMELY = 1.4;
const MAX_TERMS = 32;

const scratch = { turns: new Scratch(), term: new Scratch(), sessions: new Scratch(), mentions: new Scratch() };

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

/** A term counts once for a memory: by its own words, or else by the nearest turn that has it. */
function addTerm(index: MemoryIndex, term: string, { turns, sessions }: Gains): void {
  const { length, session, speaker, marks, next, previous } = index.turns;
  const postings = index.postings(term);
  const weight = index.weight(term);
  const named = index.turns.speakerNamed(term);
  const perTerm = (K1 * B) / index.averageLength;
  const gains = scratch.term.zeros(turns.length);
  const mentions = scratch.mentions.zeros(sessions.length);
  const credit = (slot: number, gain: number): void => {
    if (slot === NONE || gain <= (gains[slot] as number)) return;
    turns[slot] = (turns[slot] as number) + gain - (gains[slot] as number);
    gains[slot] = gain;
  };
  for (let at = 0; at < postings.length; at++) {
    const slot = slotOf(postings[at] as number);
    const count = countOf(postings[at] as number);
    const gain = (weight * count * (K1 + 1)) / (count + K1 * (1 - B) + perTerm * (length[slot] as number));
    credit(slot, gain);
    const talk = session[slot] as number;
    if (talk === NONE || speaker[slot] === named) continue;
    const after = next[slot] as number;
    const before = previous[slot] as number;
    credit(after, gain * ((marks[slot] as number) & ASKS ? ANSWER : BESIDE));
    credit(before, gain * BESIDE);
    if (after !== NONE) credit(next[after] as number, gain * BEYOND);
    if (before !== NONE) credit(previous[before] as number, gain * BEYOND);
    // The mentions in a session add 1, 1/3, 1/6 and so on, up to twice the weight.
    const seen = (mentions[talk] as number) + 1;
    mentions[talk] = seen;
    sessions[talk] = (sessions[talk] as number) + (2 * weight) / (seen * (seen + 1));
  }
}

/** By slot, the share of the query's weight that each memory matches. Valid until the next call. */
export function matchWords(index: MemoryIndex, query: string): Float32Array {
  const { session, speaker, marks, time, last, years } = index.turns;
  const terms = askedIn(query);
  const turns = scratch.turns.zeros(index.entries.length);
  const sessions = scratch.sessions.zeros(last.length);
  for (const term of tellingTerms(index, terms)) addTerm(index, term, { turns, sessions });

  const date = dateIn(query, years);
  // A date counts as much as the rarest of words.
  const dateWeight = date ? index.weight("") : 0;
  const whole = weightOf(index, date ? askedIn(date.rest) : terms) + dateWeight || 1;
  const named = [...terms].flatMap((term) => index.turns.speakerNamed(term) ?? []);
  const timely = asksTime(query) ? TELLS_TIME : 0;
  for (let slot = 0; slot < turns.length; slot++) {
    let gain = turns[slot] as number;
    const talk = session[slot] as number;
    if (talk !== NONE) gain = (gain + SESSION * (sessions[talk] as number)) / (1 + SESSION);
    if (date) gain += dateWeight * closeness(time[slot] as number, date.periods);
    if (gain === 0) continue;
    for (let at = 0; at < named.length; at++) if (named[at] === speaker[slot]) gain *= NAMED_SPEAKER;
    if ((marks[slot] as number) & timely) gain *= TIMELY;
    turns[slot] = gain / whole;
  }
  return turns;
}
