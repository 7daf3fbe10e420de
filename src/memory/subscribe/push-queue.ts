// The pushes that wait for a reader. A reader who stays too far behind gets an error, so no push is lost silently.

import { CountersignError } from "../../base/errors.ts";
import { settlesWithin } from "../../base/time-slicer.ts";
import type { Match } from "./match/matcher.ts";
import type { Push } from "./shapes.ts";

/** A subscription's stream, as a transport gives it. */
export interface Sink {
  open(id: number): void;
  /** Returns a promise when the reader is behind. */
  write(push: Push): Promise<void> | undefined;
  /** After what has been written. With no error, the subscriber asked for it. */
  end(error?: CountersignError): void;
  /** Frees the stream without waiting for the reader. Absent if the reader could not then tell that it had ended. */
  destroy?(): void;
  /** Resolves when the stream is over, whichever side ended it. */
  gone: Promise<void>;
}

const READER_TIMEOUT_MS = 2000;

export class PushQueue {
  readonly #id: number;
  readonly #sink: Sink;
  readonly #limit: number;
  /** By the memory's id, oldest first. */
  readonly #queue = new Map<string, { match: Match; feed: number }>();
  #pumping: Promise<void> | undefined;
  #pushes = 0;

  /** `id` is the subscription's. */
  constructor(id: number, sink: Sink, limit: number) {
    this.#id = id;
    this.#sink = sink;
    this.#limit = limit;
  }

  /** A burst can outrun a healthy reader, so past the limit it waits, and throws if the reader takes too few. */
  async send(matches: Match[], feed: number): Promise<void> {
    for (const match of matches) {
      const behind = this.#pumping ? void this.#queue.set(match.memory.id, { match, feed }) : this.#write(match, feed);
      if (behind) this.#pumping = this.#pump(behind);
    }
    while (this.#queue.size > this.#limit)
      await this.#waitForRoom(Math.max(this.#limit, this.#queue.size - this.#limit));
  }

  /** Throws if the reader stops taking what is left. */
  async flush(): Promise<void> {
    while (this.#queue.size > 0) await this.#waitForRoom(this.#queue.size - 1);
  }

  /** A memory that is erased or superseded while it waits is not pushed. */
  withdraw(ids: string[]): void {
    for (const id of ids) this.#queue.delete(id);
  }

  clear(): void {
    this.#queue.clear();
  }

  async #waitForRoom(most: number): Promise<void> {
    if (this.#pumping) await settlesWithin(READER_TIMEOUT_MS, this.#pumping);
    if (this.#queue.size <= most) return;
    const message = `The reader is too slow: ${this.#queue.size} pushes were waiting (limits.pending_pushes).`;
    throw new CountersignError("reader_too_slow", message);
  }

  async #pump(behind: Promise<void>): Promise<void> {
    await behind;
    for (const [id, { match, feed }] of this.#queue) {
      this.#queue.delete(id);
      await this.#write(match, feed);
    }
    this.#pumping = undefined;
  }

  #write({ memory, score }: Match, chunk_offset: number): Promise<void> | undefined {
    const { id, content, kind, user_id, created_at } = memory;
    return this.#sink.write({
      subscription_id: this.#id,
      memory: { memory_id: id, content, kind, entity_id: user_id, created_at: new Date(created_at).toISOString() },
      ...{ score, confidence: score, strategy: "similarity", chunk_offset },
      sequence_number: ++this.#pushes,
      push_timestamp_us: Date.now() * 1000,
    });
  }
}
