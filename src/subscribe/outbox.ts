// The pushes that wait for a reader. One who stays too far behind is told so, and none is dropped unsaid.

import { CountersignError } from "../errors.ts";
import type { Push } from "./shapes.ts";

/** A subscription's stream, as a transport gives it. */
export interface Sink {
  open(id: number): void;
  /** Returns a promise when the reader is behind. */
  write(push: Push): Promise<void> | undefined;
  /** After what has been written. With no error, the subscriber asked for it. */
  end(error?: CountersignError): void;
  /** Frees the stream without waiting for the reader. */
  destroy(): void;
  /** Resolves when the stream is over, whichever side ended it. */
  gone: Promise<void>;
}

const PATIENCE_MS = 2000;

/** Answers whether `work` settled in time. */
export function within(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds, false);
    const done = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(done, done);
  });
}

export class Outbox {
  readonly #sink: Sink;
  readonly #limit: number;
  #queue: Push[] = [];
  #pumping: Promise<void> | undefined;

  constructor(sink: Sink, limit: number) {
    this.#sink = sink;
    this.#limit = limit;
  }

  /** Past the limit it waits a little, since a burst can outrun a healthy reader, and then throws. */
  async send(pushes: Push[]): Promise<void> {
    for (const push of pushes) {
      const behind = this.#pumping ? void this.#queue.push(push) : this.#sink.write(push);
      if (behind) this.#pumping = this.#pump(behind);
    }
    if (this.#queue.length > this.#limit) await this.#waitForRoom(this.#limit);
  }

  /** Throws if the reader stops taking what is left. */
  async flush(): Promise<void> {
    for (let left = this.#queue.length; left > 0; left = this.#queue.length) await this.#waitForRoom(left - 1);
  }

  clear(): void {
    this.#queue = [];
  }

  async #waitForRoom(most: number): Promise<void> {
    if (this.#pumping) await within(PATIENCE_MS, this.#pumping);
    if (this.#queue.length <= most) return;
    const message = `The reader is too slow: ${this.#queue.length} pushes were waiting (limits.pending_pushes).`;
    throw new CountersignError("reader_too_slow", message);
  }

  async #pump(behind: Promise<void>): Promise<void> {
    await behind;
    for (let push = this.#queue.shift(); push; push = this.#queue.shift()) await this.#sink.write(push);
    this.#pumping = undefined;
  }
}
