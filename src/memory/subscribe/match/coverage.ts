// Finds the memories of an index that a span of text covers.

import { TimeSlicer } from "../../../base/time-slicer.ts";
import { type IndexEntry, type MemoryIndex, slotOf } from "../../search/index.ts";
import { termsOf } from "../../text/terms.ts";
import { bestWindow, fallsShort, type Span, spanOf, weightOf } from "./score.ts";

interface Bounds {
  from: number;
  least: number;
}

/** The first three are by slot, and all zero between two scans. */
const tallyFor = (size: number) => ({
  held: new Int32Array(size),
  covered: new Float64Array(size),
  met: new Float64Array(size),
  touched: new Int32Array(size),
});

/** One serves every subscription. */
export class Coverage {
  /** By slot, the weight of all of a memory's terms. */
  readonly #wholes = new WeakMap<MemoryIndex, number[]>();
  #tally = tallyFor(0);

  /** Weighs the memories that are new to the index. `scan` sees only those that have been weighed. */
  async prepare(index: MemoryIndex): Promise<void> {
    const wholes = this.#wholes.get(index) ?? [];
    this.#wholes.set(index, wholes);
    for (const slicer = new TimeSlicer(); wholes.length < index.entries.length; ) {
      const terms = new Set(termsOf(index.entries[wholes.length]?.memory.content ?? ""));
      wholes.push([...terms].reduce((sum, term) => sum + weightOf(term), 0));
      if (slicer.due) await slicer.rest();
    }
  }

  /**
   * Calls `found` for each memory, from slot `from` on, that scores at least `least` on some window of the terms.
   * The postings are read once for all the windows: what fails on the whole span fails on each part of it.
   */
  scan(
    index: MemoryIndex,
    terms: string[],
    { from, least }: Bounds,
    found: (entry: IndexEntry, score: number) => void,
  ): void {
    const wholes = this.#wholes.get(index) ?? [];
    if (this.#tally.held.length <= wholes.length) this.#tally = tallyFor(2 * wholes.length + 1);
    const { held, covered, met, touched } = this.#tally;
    const span = spanOf(index, terms);
    const count = this.#count(index, span, from, wholes.length);
    for (let at = 0; at < count; at++) {
      const slot = touched[at] as number;
      const bits = held[slot] as number;
      const gain = covered[slot] as number;
      const whole = wholes[slot] as number;
      const missing = whole - (met[slot] as number);
      held[slot] = covered[slot] = met[slot] = 0;
      if (fallsShort(gain, missing, least)) continue;
      const score = bestWindow(span, bits, whole);
      if (score >= least) found(index.entries[slot] as IndexEntry, score);
    }
  }

  /** Answers with the number of memories touched. */
  #count(index: MemoryIndex, { terms }: Span, from: number, end: number): number {
    const { held, covered, met, touched } = this.#tally;
    let count = 0;
    for (const [number, { term, weight, gain }] of terms.entries()) {
      const postings = index.postings(term);
      for (let at = postings.length - 1; at >= 0; at--) {
        const slot = slotOf(postings[at] as number);
        if (slot < from) break;
        if (slot >= end) continue;
        const bits = held[slot] as number;
        touched[count] = slot;
        count += Number(bits === 0);
        held[slot] = bits | (1 << number);
        met[slot] = (met[slot] as number) + weight;
        covered[slot] = (covered[slot] as number) + gain;
      }
    }
    return count;
  }
}
