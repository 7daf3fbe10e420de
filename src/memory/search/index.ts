// The current memories of one scope or collection, and the postings that find them.

import type { Memory } from "../memory.ts";
import { tellsTime } from "../text/dates.ts";
import { termsOf } from "../text/terms.ts";

/** A posting is a slot with the term's count in its low bits. */
export const slotOf = (posting: number): number => posting >> 3;
export const countOf = (posting: number): number => posting & 7;

/** Weights are those of a scope this much larger, so that a term common to its first few memories still counts. */
const PRIOR_MEMORIES = 20;
const NONE: readonly number[] = [];

export interface Entry {
  memory: Memory;
  slot: number;
  /** Terms, with repeats. */
  length: number;
  /** The turns before and after it in its session. */
  previous: Entry | undefined;
  next: Entry | undefined;
  session: Session | undefined;
  /** The first term of a leading "Name:". */
  speaker: string | undefined;
  asks: boolean;
  tellsTime: boolean;
  /** Of unit length, and always from the configured embedding model. */
  vector: Float32Array | undefined;
}

export interface Session {
  number: number;
  last: Entry | undefined;
}

export class MemoryIndex {
  /** By slot, oldest first. A retired memory leaves a gap. */
  readonly entries: (Entry | undefined)[] = [];
  /** The memories that have a profile key, oldest first. */
  readonly facts = new Set<Memory>();
  readonly years = new Set<number>();
  readonly #byId = new Map<string, Entry>();
  readonly #postings = new Map<string, number[]>();
  readonly #sessions = new Map<string, Session>();
  #length = 0;
  #bytes = 1500;

  get size(): number {
    return this.#byId.size;
  }

  get sessions(): number {
    return this.#sessions.size;
  }

  get averageLength(): number {
    return this.#length / this.size || 1;
  }

  /** An estimate of the heap that it holds. */
  get bytes(): number {
    return this.#bytes + 150 * (this.#postings.size + this.#sessions.size) + 8 * this.entries.length;
  }

  get(id: string): Entry | undefined {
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

  /** Inverse document frequency: always positive, and highest for a term that no memory has. */
  weight(term: string): number {
    return Math.log((this.size + PRIOR_MEMORIES + 1) / (this.postings(term).length + 0.5));
  }

  /** Whether the memory in `slot` has the term. */
  holds(slot: number, term: string): boolean {
    const postings = this.postings(term);
    return slotOf(postings[placeOf(postings, slot)] ?? -1) === slot;
  }

  /** Adding a memory again can only give it a vector. */
  add(memory: Memory, vector?: Float32Array): void {
    const entry = this.#byId.get(memory.id) ?? this.#append(memory);
    this.#bytes -= bytesOf(entry);
    entry.vector = vector ?? entry.vector;
    this.#bytes += bytesOf(entry);
  }

  #append(memory: Memory): Entry {
    const { content } = memory;
    const terms = termsOf(content);
    const slot = this.entries.length;
    for (const term of terms) {
      const postings = this.#postings.get(term);
      const last = postings?.at(-1) ?? -1;
      if (!postings) this.#postings.set(term, [(slot << 3) | 1]);
      else if (slotOf(last) !== slot) postings.push((slot << 3) | 1);
      else if (countOf(last) < 7) postings[postings.length - 1] = last + 1;
    }
    const session = this.#sessionOf(memory);
    const entry: Entry = {
      memory,
      slot,
      length: terms.length,
      previous: session?.last,
      next: undefined,
      session,
      speaker: termsOf(/^(?:\[[^\]]{1,40}\] )?([^:,.!?\n]{1,30}): /.exec(content)?.[1] ?? "")[0],
      asks: /[?？]/.test(content),
      tellsTime: tellsTime(content),
      vector: undefined,
    };
    if (entry.previous) entry.previous.next = entry;
    if (session) session.last = entry;
    this.entries.push(entry);
    this.#byId.set(memory.id, entry);
    if (memory.profile_key !== null) this.facts.add(memory);
    this.years.add(new Date(memory.occurred_at).getUTCFullYear());
    this.#length += entry.length;
    this.#bytes += bytesOf(entry);
    return entry;
  }

  retire(id: string): void {
    const entry = this.#byId.get(id);
    if (!entry) return;
    const { memory, slot, previous, next, session } = entry;
    for (const term of new Set(termsOf(memory.content))) {
      const postings = this.#postings.get(term) ?? [];
      postings.splice(placeOf(postings, slot), 1);
      if (postings.length === 0) this.#postings.delete(term);
    }
    if (previous) previous.next = next;
    if (next) next.previous = previous;
    else if (session) session.last = previous;
    this.entries[slot] = undefined;
    this.#byId.delete(id);
    this.facts.delete(memory);
    this.#length -= entry.length;
    this.#bytes -= bytesOf(entry);
  }

  /** Only episodes are turns of a conversation. A learned fact stands alone. */
  #sessionOf({ kind, user_id, session_id }: Memory): Session | undefined {
    if (kind !== "episode" || session_id === null) return undefined;
    const name = `${user_id ?? ""}\n${session_id}`;
    const session = this.#sessions.get(name) ?? { number: this.#sessions.size, last: undefined };
    this.#sessions.set(name, session);
    return session;
  }
}

function bytesOf({ memory, length, vector }: Entry): number {
  return 450 + 2 * memory.content.length + 12 * length + (vector ? 200 + vector.byteLength : 0);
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
