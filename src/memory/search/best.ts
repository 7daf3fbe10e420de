// Keeps the few highest scores of many.

import type { IndexEntry } from "./index.ts";

export interface Ranked {
  entry: IndexEntry;
  score: number;
}

export class Best {
  /** Best first. Of equal scores, the one offered first. */
  readonly ranked: Ranked[] = [];
  readonly #limit: number;
  #floor = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** What a score must beat. */
  get floor(): number {
    return this.#floor;
  }

  offer(entry: IndexEntry, score: number): void {
    if (!(score > this.#floor)) return;
    const { ranked } = this;
    ranked.splice(ranked.findLastIndex((other) => other.score >= score) + 1, 0, { entry, score });
    if (ranked.length > this.#limit) ranked.pop();
    if (ranked.length === this.#limit) this.#floor = ranked.at(-1)?.score ?? 0;
  }
}
