// How much of a memory a window of text covers. Terms that the memory lacks do not count against it.

import type { MemoryIndex } from "../../search/index.ts";
import { termsOf } from "../../text/terms.ts";

/** Whom a memory is about, and filler words. A conversation has no need to repeat them. */
const FILLER = `
  user customer client caller guest member patient employee person
  ok okay yes yeah oh um uh hi hello hey thanks thank sorry sure well really actually maybe quite still even now
  always never usually often sometimes currently recently already once also`;

/** Words that frame a fact, and everyday words that fit any subject. */
const FRAME = `
  prefer like love enjoy hate dislike favourite want need wish avoid interested
  ask say tell mention report request note think know feel mean talk discuss
  use have get go come make take give keep put let look see find try start stop work live call name plan
  good great bad new old big small long little last next first
  one two three time day week month year today tomorrow yesterday ago thing lot way kind bit per`;

const WEIGHTS: ReadonlyMap<string, number> = new Map([
  ...termsOf(FRAME).map((term) => [term, 0.3] as const),
  ...termsOf(FILLER).map((term) => [term, 0.15] as const),
]);

/** 1 for a word that names a subject. */
export const weightOf = (term: string): number => WEIGHTS.get(term) ?? 1;

/** Terms that are read together: about two spoken sentences. Words further apart do not add up. */
export const WINDOW = 20;
/** The most terms in a span, which has a bit for each. */
export const SPAN = 32;

/** What is left of the weight of a term that every memory of a large scope has. */
const COMMON = 0.15;
/** Each further missing word costs less, because nobody repeats the whole of a long memory. */
const DAMPING = 0.6;
const FIRST_MISSING = 0.9;
/** Each further shared word counts more, because several seldom meet by chance. */
const AGREEMENT = 1.4;
/** A memory of filler alone is never fully covered. */
const LEAST_WHOLE = 0.5;

export interface Span {
  /** The different terms that some memory has. `gain` is the weight, lowered if the term is common in the scope. */
  terms: { term: string; weight: number; gain: number }[];
  /** Each has a bit set for each of its terms. */
  windows: Set<number>;
}

export function spanOf(index: MemoryIndex, text: string[]): Span {
  const known = [...new Set(text)].filter((term) => index.postings(term).length > 0);
  // That of a term which one memory has. The empty term is in none.
  const rarest = index.weight("") - Math.log(3);
  const terms = known.map((term) => {
    const weight = weightOf(term);
    return { term, weight, gain: weight * (COMMON + ((1 - COMMON) * index.weight(term)) / rarest) };
  });
  const bits = text.map((term) => (known.includes(term) ? 1 << known.indexOf(term) : 0));
  const windows = new Set<number>();
  for (let start = 0; start === 0 || start + WINDOW <= text.length; start++)
    windows.add(bits.slice(start, start + WINDOW).reduce((all, bit) => all | bit, 0));
  return { terms, windows };
}

function scoreOf(covered: number, missing: number): number {
  const pro = covered > 1 ? covered ** AGREEMENT : covered;
  const contra = FIRST_MISSING * (missing > 1 ? missing ** DAMPING : Math.max(0, missing));
  return pro / Math.max(LEAST_WHOLE, pro + contra);
}

/** Most memories share only a common word or two with the text, and the first test spares them the powers. */
export function fallsShort(covered: number, missing: number, least: number): boolean {
  const most = covered > 1 ? covered * (1 + (AGREEMENT - 1) * (covered - 1)) : covered;
  const fewest = missing > 1 ? FIRST_MISSING * Math.sqrt(missing) : 0;
  return most < least * (most + fewest) || scoreOf(covered, missing) < least;
}

/** The score of a memory that weighs `whole`, and has the terms in `held`. */
export function bestWindow({ terms, windows }: Span, held: number, whole: number): number {
  let best = 0;
  let last = 0;
  for (const window of windows) {
    const shared = held & window;
    if (shared === last) continue;
    last = shared;
    let covered = 0;
    let missing = whole;
    for (let rest = shared; rest !== 0; rest &= rest - 1) {
      const { gain, weight } = terms[31 - Math.clz32(rest & -rest)] as Span["terms"][number];
      covered += gain;
      missing -= weight;
    }
    best = Math.max(best, scoreOf(covered, missing));
  }
  return best;
}
