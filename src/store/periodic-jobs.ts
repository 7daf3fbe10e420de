// Background work on the store: each job repeats, never overlaps itself, and survives its own failures.

import type { Log } from "../base/log.ts";

export class PeriodicJobs {
  readonly #log: Log;
  readonly #timers = new Set<NodeJS.Timeout>();
  readonly #running = new Set<Promise<void>>();
  #stopped = false;

  constructor(log: Log) {
    this.#log = log;
  }

  /** `work` answers true when there is more to do at once. */
  every(seconds: number, name: string, work: () => Promise<unknown>): void {
    let failing = false;
    const run = async (): Promise<void> => {
      let more = false;
      try {
        more = (await work()) === true;
        failing = false;
      } catch (err) {
        if (!failing) this.#log.warn({ err, job: name }, "a background job is failing");
        failing = true;
      }
      schedule(more ? 0 : seconds);
    };
    const schedule = (delay: number): void => {
      if (this.#stopped) return;
      const timer = setTimeout(() => {
        this.#timers.delete(timer);
        const running = run().finally(() => this.#running.delete(running));
        this.#running.add(running);
      }, delay * 1000).unref();
      this.#timers.add(timer);
    };
    schedule(Math.min(seconds, 1));
  }

  async close(): Promise<void> {
    this.#stopped = true;
    for (const timer of this.#timers) clearTimeout(timer);
    await Promise.all(this.#running);
  }
}
