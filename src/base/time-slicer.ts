// How work shares the event loop: in slices, in step with other requests, and with a bound on waiting.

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

/**
 * Answers with a function whose callers all go on together, at the end of this turn of the event loop. Their next
 * steps then interleave, and each step's code is fetched into the processor's cache once for all of them.
 */
export function inStep(): () => Promise<void> {
  let turn: Promise<void> | undefined;
  return () => {
    turn ??= setImmediate().then(() => {
      turn = undefined;
    });
    return turn;
  };
}
