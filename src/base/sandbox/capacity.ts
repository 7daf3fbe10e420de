// The bound on queued work. A lane may hold no more than is still free, so no lane can shut the others out.

/** In characters of input. */
const CAPACITY = 256 * 1024 * 1024;
const LEAST_WEIGHT = 4096;

/** Counts the input if it is text, or else its members that are: large inputs travel as JSON text. */
export function weightOf(input: unknown): number {
  let weight = LEAST_WEIGHT;
  for (const part of typeof input === "object" && input !== null ? Object.values(input) : [input]) {
    if (typeof part === "string") weight += part.length;
  }
  return weight;
}

export class FairCapacity {
  readonly #held = new Map<string, number>();
  #free: number;

  constructor(capacity = CAPACITY) {
    this.#free = capacity;
  }

  take(lane: string, weight: number): boolean {
    return this.resize(lane, 0, weight);
  }

  release(lane: string, weight: number): void {
    this.resize(lane, weight, 0);
  }

  /** Gives back `from`, if the other lane can then take `to`. */
  move(lane: string, from: number, other: string, to: number): boolean {
    if ((this.#held.get(other) ?? 0) + to > this.#free + from) return false;
    this.release(lane, from);
    return this.take(other, to);
  }

  /** Changes the weight of something that the lane holds. Only growth can be refused. */
  resize(lane: string, from: number, to: number): boolean {
    const held = (this.#held.get(lane) ?? 0) - from + to;
    if (to > from && held > this.#free + from) return false;
    if (held > 0) this.#held.set(lane, held);
    else this.#held.delete(lane);
    this.#free += from - to;
    return true;
  }
}
