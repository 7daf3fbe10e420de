// What was charged to one budget and key, over a sliding window. Charges close in time share a bucket, so that a
// counter stays small however busy it is.

import type { Charge } from "../../base/conditions.ts";
import { decimalOf, unitsOf } from "../../base/decimal.ts";

/** A charge's time is rounded up by at most this part of its window, so it can only count for longer. */
const PRECISION = 1 / 50;

export interface CounterState extends Pick<Charge, "limit" | "window_seconds"> {
  /** In milliseconds, of the windows that it was charged under. Two rules may give one counter different ones. */
  shortest: number;
  longest: number;
  buckets: [time: number, amount: string][];
}

export class Counter {
  readonly #now: number;
  #terms: Omit<CounterState, "buckets"> | undefined;
  readonly #buckets = new Map<number, bigint>();

  /** `now` is in milliseconds, by the database's clock. */
  constructor(state: CounterState | null, now: number) {
    this.#now = now;
    if (!state) return;
    const { buckets, ...terms } = state;
    for (const [time, amount] of buckets) {
      if (time <= now - terms.longest) continue;
      this.#terms = terms;
      this.#put(time, unitsOf(amount), terms.shortest);
    }
  }

  used(windowSeconds: number): bigint {
    const since = this.#now - windowSeconds * 1000;
    let sum = 0n;
    for (const [time, units] of this.#buckets) if (time > since) sum += units;
    return sum;
  }

  add({ amount, limit, window_seconds }: Charge): void {
    const window = window_seconds * 1000;
    const shortest = Math.min(window, this.#terms?.shortest ?? window);
    this.#terms = { limit, window_seconds, shortest, longest: Math.max(window, this.#terms?.longest ?? window) };
    this.#put(this.#now, unitsOf(amount), shortest);
  }

  /** For a counter that has been charged. */
  stored(): { state: CounterState; expires: number } {
    const terms = this.#terms as Omit<CounterState, "buckets">;
    const buckets = Array.from(this.#buckets, ([time, units]): [number, string] => [time, decimalOf(units)]);
    return { state: { ...terms, buckets }, expires: Math.ceil(Math.max(...this.#buckets.keys()) + terms.longest) };
  }

  /** Older buckets are wider. Widths are powers of two, so that rounding a time again adds no error. */
  #put(time: number, units: bigint, shortest: number): void {
    const widest = Math.max(this.#now - time, shortest) * PRECISION;
    const width = 2 ** Math.max(0, Math.floor(Math.log2(widest)));
    const end = Math.ceil(time / width) * width;
    this.#buckets.set(end, (this.#buckets.get(end) ?? 0n) + units);
  }
}
