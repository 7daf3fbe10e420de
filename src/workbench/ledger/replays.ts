// Replays many entries at once on the sandbox's thread, while this one reads on. The number in flight is bounded.

import { createLog } from "../../base/log.ts";
import { openSandbox } from "../../judge/sandbox.ts";
import { Rules } from "../../policy/rules.ts";

const MAX_WEIGHT = 2 * 1024 * 1024;
const LEAST_WEIGHT = 8192;

export class Replays {
  readonly rules: Rules;
  readonly sandbox: ReturnType<typeof openSandbox>;
  #running: Promise<unknown> = Promise.resolve();
  #gathered: Promise<void>[] = [];
  #weight = 0;

  constructor(judge_ms: number) {
    this.sandbox = openSandbox({ judge_ms }, createLog("silent"));
    this.rules = new Rules(this.sandbox);
  }

  /** Waits, when enough has gathered, for the batch before this one. `size` is that of the texts that `work` holds. */
  async add(work: Promise<void>, size: number): Promise<void> {
    // A failure surfaces when its batch is awaited.
    work.catch(() => {});
    this.#gathered.push(work);
    this.#weight += Math.max(size, LEAST_WEIGHT);
    if (this.#weight < MAX_WEIGHT) return;
    await this.#running;
    this.#running = Promise.all(this.#gathered.splice(0));
    this.#running.catch(() => {});
    this.#weight = 0;
  }

  async settled(): Promise<void> {
    await Promise.all([this.#running, ...this.#gathered.splice(0)]);
  }

  close(): Promise<void> {
    return this.sandbox.close();
  }
}
