// Relays a provider's stream: live where it may be, with back-pressure, and assembled for the judge.

import { setTimeout as delay } from "node:timers/promises";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { writeJson } from "../base/json/value.ts";
import { checkEnvelope } from "../protocols/chat/hidden-calls.ts";
import { Assembly } from "../protocols/chat/stream/assembly.ts";
import { carriesCall, chunkOf, DONE, event, hasText } from "../protocols/chat/stream/chunk.ts";
import type { Gate, TailOptions } from "../protocols/chat/stream/gate.ts";
import { GovernedGate } from "../protocols/chat/stream/governed.ts";
import { OpenGate } from "../protocols/chat/stream/open.ts";
import { Pattern } from "../protocols/chat/stream/pattern.ts";
import type { StreamSource } from "../protocols/chat/stream/source.ts";
import { type Answer, readPayload, resolutionOf } from "./answer.ts";
import { messageIn, parseErrorBody, upstreamFailed } from "./failure.ts";

export interface RelayOptions {
  /** Whether calls and finish reasons wait for the judge. */
  governed: boolean;
  /** Returns a promise when the reader is behind. Nothing more is read until it resolves. */
  write(text: string): Promise<void> | undefined;
  /** Awaited before each write once an ungoverned stream has begun a call. If it throws, the stream ends there. */
  beforeCalls?(): Promise<void>;
  /** Writes nothing until the model writes text, so that the status can still change. */
  deferUntilText?: boolean;
}

export interface Ending {
  /** The stream as one completion. */
  answer: Answer;
  /** The SSE text that remains, `[DONE]` included. */
  tail(options: TailOptions): string;
}

/** How long text that came on a finish chunk waits for the stream to end. */
const PATIENCE_MS = 100;

class Relay {
  readonly #source: StreamSource;
  readonly #options: RelayOptions;
  readonly #assembly = new Assembly();
  readonly #gate: Gate;
  #unwritten = "";
  #deferring: boolean;
  #done = false;
  #relaysCalls = false;
  /** Of the last chunk, if that was text and went straight out. */
  #pattern: Pattern | undefined;

  constructor(source: StreamSource, options: RelayOptions) {
    this.#source = source;
    this.#options = options;
    this.#gate = options.governed ? new GovernedGate(this.#assembly) : new OpenGate(this.#assembly);
    this.#deferring = options.deferUntilText ?? false;
  }

  async run(): Promise<Ending> {
    const { body, cancel, origin, whole } = this.#source;
    if (whole && this.#options.governed) checkEnvelope(whole.completion, whole.document, "message");
    try {
      await this.#read();
    } catch (error) {
      body.abort(error as Error);
      // What came before the fault is sent, whether or not it shared a packet with it.
      this.#unwritten += this.#gate.flush();
      if (!cancel.reason) await this.#write();
      throw error;
    }
    body.release();
    const completion = this.#assembly.completion();
    const document = { value: completion, duplicates: [], inexact: [], values: 0, members: [] };
    return {
      answer: whole ?? {
        completion,
        document,
        resolution: resolutionOf(origin, completion),
        notes: this.#assembly.notes,
      },
      tail: (options) => this.#unwritten + this.#gate.tail(options) + DONE,
    };
  }

  async #read(): Promise<void> {
    const decoder = new TextDecoder();
    const parser = createParser({ onEvent: (message) => this.#take(message) });
    let bytes: Buffer | undefined;
    do {
      bytes = await (this.#gate.owes ? this.#nextOrFlush() : this.#source.body.next());
      // The blank line ends a last event that the provider left open.
      parser.feed(bytes ? decoder.decode(bytes, { stream: true }) : "\n\n");
      const behind = this.#write();
      if (behind) await behind;
    } while (bytes && !this.#done);

    if (!this.#assembly.hasChoices) throw upstreamFailed("ended its stream with no completion");
    if (!this.#done && !this.#assembly.allFinished) throw upstreamFailed("ended its stream before the completion did");
  }

  async #nextOrFlush(): Promise<Buffer | undefined> {
    const next = this.#source.body.next();
    if ((await Promise.race([next, delay(PATIENCE_MS, "late", { ref: false })])) === "late") {
      this.#unwritten += this.#gate.flush();
      await this.#write();
    }
    return next;
  }

  #take({ event: name, data }: EventSourceMessage): void {
    if (this.#done || name === "ping") return;
    const { redact } = this.#source.origin.provider;
    if (name === "error") throw upstreamFailed("sent an error", messageIn(parseErrorBody(data), redact));
    const text = data.trim();
    this.#done = text === "[DONE]";
    if (this.#done || text === "") return;

    const piece = this.#pattern?.match(text);
    if (this.#pattern && piece !== undefined) {
      this.#assembly.addText(this.#pattern.index, this.#pattern.field, piece);
      this.#unwritten += event(text);
    } else this.#takeChunk(text);
  }

  #takeChunk(text: string): void {
    const { provider } = this.#source.origin;
    const { value, document, verbatim } = readPayload(text, provider);
    if (this.#options.governed) checkEnvelope(value, document, "delta");
    const chunk = chunkOf(value, verbatim && !text.includes("\n") ? text : writeJson(value));
    this.#assembly.add(value, text);
    this.#relaysCalls ||= !this.#options.governed && chunk.choices.some(carriesCall);
    const passed = this.#gate.pass(chunk);
    this.#unwritten += passed;
    if (this.#deferring && hasText(chunk)) this.#deferring = false;
    this.#pattern = !this.#deferring && passed === event(text) ? Pattern.of(chunk) : undefined;
  }

  #write(): Promise<void> | undefined {
    if (this.#deferring || this.#unwritten === "") return undefined;
    const { beforeCalls } = this.#options;
    return this.#relaysCalls && beforeCalls ? beforeCalls().then(() => this.#send()) : this.#send();
  }

  #send(): Promise<void> | undefined {
    const text = this.#unwritten;
    this.#unwritten = "";
    const behind = this.#options.write(text);
    return behind && this.#source.cancel.race(behind);
  }
}

/** Rejects with the cancellation's reason, or with a 502 if the stream fails or stops short. */
export function relay(source: StreamSource, options: RelayOptions): Promise<Ending> {
  return new Relay(source, options).run();
}
