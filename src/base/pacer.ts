// Keeps one tenant's large replies from filling the main thread while other tenants have requests to serve.

import { setImmediate, setTimeout } from "node:timers/promises";
import { FairSemaphore } from "./fair-semaphore.ts";

/** A tenant counts as active for this long after a request. */
const ACTIVE_MS = 1000;
/** A pause is this many times as long as the step before it, since each step leads to more work that is not timed. */
const PAUSE_FACTOR = 5;
const LONGEST_PAUSE_MS = 500;

export class Pacer {
  readonly #steps = new FairSemaphore({ total: 1, perLane: 1 });
  #latest: string | undefined;
  #latestAt = Number.NEGATIVE_INFINITY;
  /** Of the last request of any tenant but the latest. */
  #otherAt = Number.NEGATIVE_INFINITY;

  noteRequest(tenant: string): void {
    if (tenant !== this.#latest) [this.#latest, this.#otherAt] = [tenant, this.#latestAt];
    this.#latestAt = performance.now();
  }

  /** Await it before a costly step. With no other tenant active it does not wait. */
  async turn(tenant: string): Promise<void> {
    if (performance.now() - (tenant === this.#latest ? this.#otherAt : this.#latestAt) > ACTIVE_MS) return;
    await new Promise<void>((start) => {
      void this.#steps.run(tenant, async () => {
        const began = performance.now();
        start();
        await setImmediate();
        await setTimeout(Math.min((performance.now() - began) * PAUSE_FACTOR, LONGEST_PAUSE_MS));
      });
    });
  }
}
