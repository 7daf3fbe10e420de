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

export class Room {
  readonly #held = new Map<string, number>();
  #free = CAPACITY;

  take(lane: string, weight: number): boolean {
    const held = (this.#held.get(lane) ?? 0) + weight;
    if (held > this.#free) return false;
    this.#held.set(lane, held);
    this.#free -= weight;
    return true;
  }

  release(lane: string, weight: number): void {
    const held = (this.#held.get(lane) ?? 0) - weight;
    if (held > 0) this.#held.set(lane, held);
    else this.#held.delete(lane);
    this.#free += weight;
  }
}
