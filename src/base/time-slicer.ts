// Keeps long work, and long waits, from holding up other requests.

import { setImmediate } from "node:timers/promises";

const SLICE_MS = 3;

/** Divides long work into slices, between which other requests run. */
export class TimeSlicer {
  #since = performance.now();

  get due(): boolean {
    return performance.now() - this.#since > SLICE_MS;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.#since = performance.now();
  }
}

/** Answers whether `work` settled in time. */
export function settlesWithin(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds, false);
    const done = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(done, done);
  });
}
