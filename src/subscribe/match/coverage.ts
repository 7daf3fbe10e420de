// Scores memories by how much of each a few terms cover. Terms that a memory lacks do not count against it.

import { setImmediate } from "node:timers/promises";
import { type Entry, type MemoryIndex, slotOf } from "../../memory/search/index.ts";
import { termsOf } from "../../memory/text/terms.ts";
import { weightOf } from "./weights.ts";

/** What is left of the weight of a term that every memory of a large scope has. */
const COMMON = 0.15;
/** Each further missing word costs less, because nobody repeats the whole of a long memory. */
const DAMPING = 0.6;
const FIRST_MISSING = 0.9;
/** Each further shared word counts more, because several seldom meet by chance. */
const AGREEMENT = 1.4;
/** A memory of filler alone is never fully covered. */
const LEAST_WHOLE = 0.5;
const SLICE_MS = 3;

function scoreOf(covered: number, missing: number): number {
  const pro = covered > 1 ? covered ** AGREEMENT : covered;
  const contra = FIRST_MISSING * (missing > 1 ? missing ** DAMPING : Math.max(0, missing));
  return pro / Math.max(LEAST_WHOLE, pro + contra);
}

/** For a long loop: answers with a promise whenever other work is due a turn. */
export function pacer(): () => Promise<void> | undefined {
  let since = performance.now();
  return () => {
    if (performance.now() - since < SLICE_MS) return undefined;
    return setImmediate().then(() => {
      since = performance.now();
    });
  };
}

/** One serves every subscription. */
export class Coverage {
  /** By slot, the weight of all of a memory's terms. */
  readonly #wholes = new WeakMap<MemoryIndex, number[]>();
  /** By slot, and all zero between two calls. */
  #covered = new Float64Array(0);
  #met = new Float64Array(0);

  /** Weighs the memories that are new to the index. `scan` sees only those that have been weighed. */
  async prepare(index: MemoryIndex): Promise<void> {
    const wholes = this.#wholes.get(index) ?? [];
    this.#wholes.set(index, wholes);
    for (const pause = pacer(); wholes.length < index.entries.length; ) {
      const terms = new Set(termsOf(index.entries[wholes.length]?.memory.content ?? ""));
      wholes.push([...terms].reduce((sum, term) => sum + weightOf(term), 0));
      const paused = pause();
      if (paused) await paused;
    }
  }

  /** Calls `found` for each memory, from slot `from` on, that scores at least `least`. */
  scan(
    index: MemoryIndex,
    terms: string[],
    { from, least }: Bounds,
    found: (entry: Entry, score: number) => void,
  ): void {
    const wholes = this.#wholes.get(index) ?? [];
    if (this.#met.length < wholes.length) {
      this.#met = new Float64Array(2 * wholes.length);
      this.#covered = new Float64Array(2 * wholes.length);
    }
    const [covered, met] = [this.#covered, this.#met];
    const touched: number[] = [];
    // That of a term which one memory has. The empty term is in none.
    const rarest = index.weight("") - Math.log(3);
    for (const term of new Set(terms)) {
      const postings = index.postings(term);
      if (postings.length === 0) continue;
      const weight = weightOf(term);
      const gain = weight * (COMMON + ((1 - COMMON) * index.weight(term)) / rarest);
      for (let at = postings.length - 1; at >= 0; at--) {
        const slot = slotOf(postings[at] as number);
        if (slot < from) break;
        if (slot >= wholes.length) continue;
        if (met[slot] === 0) touched.push(slot);
        met[slot] = (met[slot] as number) + weight;
        covered[slot] = (covered[slot] as number) + gain;
      }
    }
    for (const slot of touched) {
      const gain = covered[slot] as number;
      const missing = (wholes[slot] as number) - (met[slot] as number);
      covered[slot] = met[slot] = 0;
      // Most memories share only a common word with the text, and this spares them the power.
      if (missing > 1 && gain <= 1 && gain < least * (gain + FIRST_MISSING)) continue;
      const score = scoreOf(gain, missing);
      if (score >= least) found(index.entries[slot] as Entry, score);
    }
  }
}

interface Bounds {
  from: number;
  least: number;
}
