// One subscription: takes feeds and new memories in order, and pushes what matches.

import { CountersignError } from "../../base/errors.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { settlesWithin } from "../../base/time-slicer.ts";
import type { Authenticator } from "../../identity/authenticator.ts";
import type { Caller } from "../../identity/caller.ts";
import { batched } from "../../store/batch.ts";
import type { MemoryScope } from "../memory.ts";
import type { MemoryModule } from "../module.ts";
import type { MemoryIndex } from "../search/index.ts";
import type { Watcher } from "../state/indexes.ts";
import { keyOf } from "../state/rows.ts";
import type { Coverage } from "./match/coverage.ts";
import { type Match, Matcher } from "./match/matcher.ts";
import { TextVectors } from "./match/text-vectors.ts";
import { PushQueue, type Sink } from "./push-queue.ts";
import type { Filters } from "./shapes.ts";

export interface SubscriptionDeps {
  settings: Pick<Settings, "limits" | "memory">;
  authenticator: Authenticator;
  memory: Pick<MemoryModule, "indexes" | "embeddings">;
  coverage: Coverage;
  /** Turns anything thrown into what the subscriber is told. */
  explain(thrown: unknown): CountersignError;
}

interface Subscriber {
  caller: Caller;
  memoryScope: MemoryScope;
  filters: Filters;
  sink: Sink;
}

/** How long the reader of an ended stream has to take the rest of it. */
const GRACE_MS = 60_000;
const MAX_WAITING_FEEDS = 1000;
/** In feeds of the greatest size. */
const MAX_WAITING_TEXT = 4;

const missedChanges = (): CountersignError =>
  new CountersignError("store_unavailable", "The gateway missed changes to memory. Subscribe again.");

export function checkFeed(text: string, { feed_characters: most }: Settings["limits"]): void {
  if (text.length <= most) return;
  throw new CountersignError("limit_exceeded", `The text is longer than ${most} characters (limits.feed_characters).`);
}

export class Subscription {
  readonly caller: Caller;
  readonly #deps: SubscriptionDeps;
  readonly #subscriber: Subscriber;
  readonly #scope: string;
  readonly #matcher: Matcher;
  readonly #pushes: PushQueue;
  readonly #unwatch: () => void;
  readonly #vectors: { text: TextVectors; match(): Promise<void> } | undefined;
  #state: "open" | "closing" | "ended" = "open";
  #steps: Promise<void> = Promise.resolve();
  #vectorMatch: Promise<void> | undefined;
  readonly #written: string[] = [];
  /** For each match under way, the memories retired since it began. */
  readonly #matching = new Set<Set<string>>();
  readonly #waiting = { feeds: 0, characters: 0 };
  #fed = false;
  #lastFeed = -1;

  constructor(deps: SubscriptionDeps, id: number, subscriber: Subscriber) {
    const { limits, memory } = deps.settings;
    this.caller = subscriber.caller;
    this.#deps = deps;
    this.#subscriber = subscriber;
    this.#scope = keyOf(subscriber.memoryScope);
    this.#matcher = new Matcher(deps.coverage, subscriber.filters);
    this.#pushes = new PushQueue(id, subscriber.sink, limits.pending_pushes);
    this.#unwatch = deps.memory.indexes.watch(subscriber.memoryScope, {
      changed: (change) => this.#hear(change),
      missed: () => void this.end(missedChanges()),
    });
    if (memory.embedding_model === undefined) return;
    const text = new TextVectors(deps.memory.embeddings, memory.unrelated_similarity);
    this.#vectors = { text, match: batched<void, void>(() => this.#matchVectors(text).then(() => [])) };
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  get hasEnded(): boolean {
    return this.#state === "ended";
  }

  /** Throws at once if the text is refused. Its pushes wait for `replied`. Resolves when its words have been matched. */
  feed(text: string, replied?: Promise<unknown>): Promise<void> {
    const waiting = this.#waiting;
    const { limits } = this.#deps.settings;
    checkFeed(text, limits);
    const room = MAX_WAITING_TEXT * limits.feed_characters;
    if (waiting.feeds >= MAX_WAITING_FEEDS || waiting.characters + text.length > room) {
      const message = "Text is arriving faster than it is matched and read. This feed was not taken.";
      throw new CountersignError("rate_limited", message, { headers: { "retry-after": "1" } });
    }
    this.#fed = true;
    waiting.feeds++;
    waiting.characters += text.length;
    return this.#step(async () => {
      waiting.feeds--;
      waiting.characters -= text.length;
      await replied;
      await this.#push(this.#lastFeed + 1, async (index) => {
        const matches = await this.#matcher.feed(index, text);
        this.#vectors?.text.add(text);
        this.#lastFeed++;
        return matches;
      });
    });
  }

  /** Ends the stream after the pushes of all that was fed. */
  close(): void {
    if (!this.isOpen) return;
    this.#state = "closing";
    void this.#step(async () => {
      await this.#vectorMatch;
      await this.#pushes.flush();
      void this.end();
    });
  }

  /** Ends the stream now. Resolves when the reader has the last of it, or has had `graceMs` to take it. */
  async end(error?: CountersignError, graceMs: number = GRACE_MS): Promise<void> {
    const { sink } = this.#subscriber;
    if (this.release()) sink.end(error);
    if (!(await settlesWithin(graceMs, sink.gone))) sink.destroy?.();
  }

  readonly fail = (thrown: unknown): void => void this.end(this.#deps.explain(thrown));

  /** Stops all work. Answers whether there was any to stop. */
  release(): boolean {
    if (this.hasEnded) return false;
    this.#state = "ended";
    this.#unwatch();
    this.#pushes.clear();
    return true;
  }

  #step(work: () => Promise<void>): Promise<void> {
    this.#steps = this.#steps
      .then(() => (this.hasEnded ? undefined : work()))
      .then(() => {
        // Beside the steps, so that words are never kept waiting for a model.
        this.#vectorMatch = this.#vectors?.match().catch(this.fail);
      }, this.fail);
    return this.#steps;
  }

  #hear({ written, retired }: Parameters<Watcher["changed"]>[0]): void {
    this.#matcher.forget(retired);
    this.#pushes.withdraw(retired);
    for (const since of this.#matching) for (const id of retired) since.add(id);
    if (!this.isOpen || !this.#fed || written.length === 0) return;
    const due = this.#written.length > 0;
    for (const { id } of written) this.#written.push(id);
    if (due) return;
    void this.#step(async () => {
      const ids = this.#written.splice(0);
      await this.#push(this.#lastFeed, (index) => this.#matcher.written(index, ids));
    });
  }

  async #matchVectors(text: TextVectors): Promise<void> {
    if (this.hasEnded) return;
    const feed = this.#lastFeed;
    await text.read();
    await this.#push(feed, async (index) => this.#matcher.scored(index, await text.similarity(index)));
  }

  async #push(feed: number, find: (index: MemoryIndex) => Promise<Match[]>): Promise<void> {
    // Checked before every match, so that a revoked key gets nothing more.
    await this.#deps.authenticator.confirm(this.caller);
    // A long match takes turns with other work, and its index may leave the cache and hear of no more changes.
    const retired = new Set<string>();
    this.#matching.add(retired);
    let matches: Match[];
    try {
      matches = await find(await this.#deps.memory.indexes.open(this.#subscriber.memoryScope, this.#scope));
    } finally {
      this.#matching.delete(retired);
    }
    const current = matches.filter(({ memory }) => !retired.has(memory.id));
    if (!this.hasEnded) await this.#pushes.send(current, feed);
  }
}
