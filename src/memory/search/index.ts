// The current memories of one scope or collection, and the postings that find them.

import type { Memory } from "../memory.ts";
import { termsOf } from "../text/terms.ts";
import { Turns } from "./turns.ts";

/** A posting is a slot with the term's count in its low bits. */
export const slotOf = (posting: number): number => posting >> 3;
export const countOf = (posting: number): number => posting & 7;

/** Weights are those of a scope this much larger, so that a term common to its first few memories still counts. */
const PRIOR_MEMORIES = 20;
const MAX_GAPS = 1000;
const NONE: readonly number[] = [];

export interface IndexEntry {
  memory: Memory;
  slot: number;
  /** Of unit length, and always from the configured embedding model. */
  vector: Float32Array | undefined;
}

export class MemoryIndex {
  /** By slot, oldest first. A retired memory leaves a gap. */
  readonly entries: (IndexEntry | undefined)[] = [];
  /** The memories that have a profile key, oldest first. */
  readonly facts = new Set<Memory>();
  readonly turns = new Turns();
  readonly #byId = new Map<string, IndexEntry>();
  readonly #postings = new Map<string, number[]>();
  #length = 0;
  #bytes = 2500;

  get size(): number {
    return this.#byId.size;
  }

  /** Whether the gaps that retired memories leave cost more than loading it again. */
  get sparse(): boolean {
    return this.entries.length > 2 * this.size + MAX_GAPS;
  }

  get averageLength(): number {
    return this.#length / this.size || 1;
  }

  /** An estimate of the heap that it holds. */
  get bytes(): number {
    return this.#bytes + 12 * this.#length + 150 * this.#postings.size + this.turns.bytes;
  }

  get(id: string): IndexEntry | undefined {
    return this.#byId.get(id);
  }

  /** The most recently written memories that are not profile facts, newest first. */
  latest(count: number): Memory[] {
    const found: Memory[] = [];
    for (let slot = this.entries.length - 1; slot >= 0 && found.length < count; slot--) {
      const memory = this.entries[slot]?.memory;
      if (memory?.profile_key === null) found.push(memory);
    }
    return found;
  }

  /** Of current memories only, by rising slot. */
  postings(term: string): readonly number[] {
    return this.#postings.get(term) ?? NONE;
  }

  contains(id: string, term: string): boolean {
    const [slot, postings] = [this.#byId.get(id)?.slot, this.postings(term)];
    return slot !== undefined && slotOf(postings[placeOf(postings, slot)] ?? -1) === slot;
  }

  /** Inverse document frequency: always positive, and highest for a term that no memory has. */
  weight(term: string): number {
    return Math.log((this.size + PRIOR_MEMORIES + 1) / (this.postings(term).length + 0.5));
  }

  /** Adding a memory again can only give it a vector. */
  add(memory: Memory, vector?: Float32Array): void {
    const entry = this.#byId.get(memory.id) ?? this.#append(memory);
    this.#bytes -= bytesOf(entry);
    entry.vector = vector ?? entry.vector;
    this.#bytes += bytesOf(entry);
  }

  #append(memory: Memory): IndexEntry {
    const terms = termsOf(memory.content);
    const slot = this.entries.length;
    for (const term of terms) {
      const postings = this.#postings.get(term);
      const last = postings?.at(-1) ?? -1;
      if (!postings) this.#postings.set(term, [(slot << 3) | 1]);
      else if (slotOf(last) !== slot) postings.push((slot << 3) | 1);
      else if (countOf(last) < 7) postings[postings.length - 1] = last + 1;
    }
    const entry: IndexEntry = { memory, slot, vector: undefined };
    this.turns.append(memory, terms.length);
    this.entries.push(entry);
    this.#byId.set(memory.id, entry);
    if (memory.profile_key !== null) this.facts.add(memory);
    this.#length += terms.length;
    this.#bytes += bytesOf(entry);
    return entry;
  }

  retire(id: string): void {
    const entry = this.#byId.get(id);
    if (!entry) return;
    const { memory, slot } = entry;
    for (const term of new Set(termsOf(memory.content))) {
      const postings = this.#postings.get(term) ?? [];
      postings.splice(placeOf(postings, slot), 1);
      if (postings.length === 0) this.#postings.delete(term);
    }
    this.turns.unlink(slot);
    this.entries[slot] = undefined;
    this.#byId.delete(id);
    this.facts.delete(memory);
    this.#length -= this.turns.length[slot] ?? 0;
    this.#bytes -= bytesOf(entry);
  }
}

function bytesOf({ memory, vector }: IndexEntry): number {
  return 400 + 2 * memory.content.length + (vector ? 200 + vector.byteLength : 0);
}

/** The position of the first posting at or after `slot`. */
function placeOf(postings: readonly number[], slot: number): number {
  let low = 0;
  for (let high = postings.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (slotOf(postings[middle] as number) < slot) low = middle + 1;
    else high = middle;
  }
  return low;
}
