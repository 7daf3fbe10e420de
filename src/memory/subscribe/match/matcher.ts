// Finds the memories that a running text is about, each of them once.

import { TimeSlicer } from "../../../base/time-slicer.ts";
import type { Memory } from "../../memory.ts";
import { rounded } from "../../retriever.ts";
import type { IndexEntry, MemoryIndex } from "../../search/index.ts";
import { termsOf } from "../../text/terms.ts";
import type { Filters } from "../shapes.ts";
import type { Coverage } from "./coverage.ts";
import { SPAN, WINDOW } from "./score.ts";

/** Half of the last place of a score as it is pushed. */
const ROUNDING = 0.00005;

export interface Match {
  memory: Memory;
  score: number;
}

type Scores = Map<IndexEntry, number>;

/** Every answer is best first. */
export class Matcher {
  readonly #coverage: Coverage;
  readonly #filters: Filters;
  readonly #matched = new Set<string>();
  #window: string[] = [];

  constructor(coverage: Coverage, filters: Filters) {
    this.#coverage = coverage;
    this.#filters = filters;
  }

  async feed(index: MemoryIndex, text: string): Promise<Match[]> {
    const added = termsOf(text);
    if (added.length === 0) return [];
    await this.#coverage.prepare(index);
    const terms = this.#window.concat(added);
    const scores: Scores = new Map();
    const slicer = new TimeSlicer();
    for (let start = 0; start === 0 || start + WINDOW < terms.length; start += SPAN - WINDOW) {
      this.#scan(index, terms.slice(start, start + SPAN), 0, scores);
      if (slicer.due) await slicer.rest();
    }
    this.#window = terms.slice(-WINDOW);
    return this.#take(index, scores);
  }

  /** Matches memories that were written after the text. */
  async written(index: MemoryIndex, ids: Iterable<string>): Promise<Match[]> {
    await this.#coverage.prepare(index);
    let from = index.entries.length;
    for (const id of ids) from = Math.min(from, index.get(id)?.slot ?? from);
    const scores: Scores = new Map();
    this.#scan(index, this.#window, from, scores);
    return this.#take(index, scores);
  }

  /** Matches by another measure than words. */
  scored(index: MemoryIndex, scoreOf: (entry: IndexEntry) => number): Match[] {
    const scores: Scores = new Map();
    for (const entry of index.entries) {
      const score = entry ? scoreOf(entry) : 0;
      if (entry && score >= this.#least) scores.set(entry, score);
    }
    return this.#take(index, scores);
  }

  /** A retired memory cannot come back, so what is kept here never outgrows the scope. */
  forget(ids: string[]): void {
    for (const id of ids) this.#matched.delete(id);
  }

  get #least(): number {
    return Math.max(ROUNDING, this.#filters.confidence_threshold - ROUNDING);
  }

  #scan(index: MemoryIndex, terms: string[], from: number, scores: Scores): void {
    this.#coverage.scan(index, terms, { from, least: this.#least }, (entry, score) => {
      if (score > (scores.get(entry) ?? 0)) scores.set(entry, score);
    });
  }

  #take(index: MemoryIndex, scores: Scores): Match[] {
    const { kind_filter: kinds, time_scope_us, confidence_threshold } = this.#filters;
    const since = time_scope_us === 0 ? Number.NEGATIVE_INFINITY : Date.now() - time_scope_us / 1000;
    const matches: Match[] = [];
    for (const [entry, score] of scores) {
      const { id, kind, occurred_at } = entry.memory;
      const wanted = occurred_at >= since && (kinds.length === 0 || kinds.includes(kind));
      const current = index.entries[entry.slot] === entry;
      if (wanted && current && rounded(score) >= confidence_threshold && !this.#matched.has(id))
        matches.push({ memory: entry.memory, score: rounded(score) });
    }
    for (const { memory } of matches) this.#matched.add(memory.id);
    return matches.sort((one, other) => other.score - one.score);
  }
}
