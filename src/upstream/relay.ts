// Relays a provider's stream through its protocol's gate: live where it may be, and with back-pressure.

import { setTimeout as delay } from "node:timers/promises";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { HttpReply, ReplyBody } from "../base/http/decode.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { StreamGate, StreamOptions } from "../base/protocol.ts";
import { parseErrorBody, reportedFailure } from "./failure.ts";
import { type Answer, answerOf, type ReplySource, readAnswer, readPayload } from "./reply.ts";
import { checkValues } from "./weight.ts";

/** A stream that a provider has begun. Some ignore `stream` and send a `whole` reply, which is judged as written. */
export type UpstreamStream = { source: ReplySource; signal: AbortSignal } & ({ body: ReplyBody } | { whole: Answer });

export interface RelayOptions extends Omit<StreamOptions, "read"> {
  /** Returns a promise when the reader is behind. Nothing more is read until it resolves. */
  write(text: string): Promise<void> | undefined;
  /** Awaited before each write, and the end, of an ungoverned stream that has begun a call. If it throws, the stream ends there. */
  beforeCalls?(): Promise<void>;
  /** Writes nothing until the model writes text, so that the status can still change. */
  deferUntilText?: boolean;
  /** Is shown each of the provider's events. It must not throw. */
  tap?: ((event: EventSourceMessage, read: StreamOptions["read"]) => void) | undefined;
}

export interface RelayedStream {
  /** The stream as one reply. */
  answer: Answer;
  /** The text that remains to be written. */
  tail: StreamGate["tail"];
  /** Takes the text that `deferUntilText` has kept back, which is then no part of the tail. */
  takeDeferred(): string;
}

/** How long text that the gate keeps back waits for the stream to end. */
const FLUSH_MS = 100;
/** How long a provider has to close a finished stream, so that its connection can be used again. */
const LINGER_MS = 1000;

/** A JSON error in the place of a stream is thrown here, before any header is sent. */
export async function openStream(
  { headers, body }: HttpReply,
  source: ReplySource,
  signal: AbortSignal,
): Promise<UpstreamStream> {
  if (!/^\s*application\/json/i.test(String(headers["content-type"]))) return { source, signal, body };
  return { source, signal, whole: readAnswer(await source.provider.text(body, signal, source.weight), source) };
}

function unlessAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

class StreamRelay {
  readonly #stream: UpstreamStream;
  readonly #options: RelayOptions;
  readonly #gate: StreamGate;
  readonly #parser = createParser({ onEvent: (message) => this.#take(message) });
  #unwritten = "";
  #events = 0;

  constructor(stream: UpstreamStream, options: RelayOptions) {
    const { protocol, provider, weight } = stream.source;
    this.#stream = stream;
    this.#options = options;
    const { governed, request, allowsHosted } = options;
    const read: StreamOptions["read"] = (data) => readPayload(data, provider, weight.scannedEvent);
    this.#gate = protocol.openStream({ governed, request, allowsHosted, read });
  }

  async run(): Promise<RelayedStream> {
    const stream = this.#stream;
    const tail = (fields: JsonObject, governed?: JsonObject): string =>
      this.#unwritten + this.#gate.tail(fields, governed);
    const takeDeferred = (): string => {
      const text = this.#unwritten;
      this.#unwritten = "";
      return text;
    };
    if ("whole" in stream) {
      // Before any of it is sent, since its text may read differently from its parsed value.
      const { governed, request = {}, allowsHosted } = this.#options;
      if (governed) stream.source.protocol.readReply(stream.whole, request, allowsHosted);
      await this.#feed(stream.source.protocol.replayAsStream(stream.whole.value));
      return { answer: stream.whole, tail, takeDeferred };
    }
    try {
      await this.#read(stream.body);
      // Clients run a call when its stream ends, and the gate keeps those last events for the tail.
      if (this.#gate.relaysCalls) await this.#options.beforeCalls?.();
      return { answer: answerOf(this.#gate.end(), stream.source), tail, takeDeferred };
    } catch (error) {
      stream.body.destroy();
      // What came before the failure is sent, whether or not it shared a packet with it.
      this.#unwritten += this.#gate.flush();
      if (!stream.signal.aborted) await this.#write();
      throw error;
    }
  }

  async #read(body: ReplyBody): Promise<void> {
    const { source, signal } = this.#stream;
    const decoder = new TextDecoder();
    const chunks = body.iterator({ destroyOnReturn: false });
    while (!this.#gate.done) {
      const next = chunks.next().catch((error) => source.provider.fail(error, signal));
      if (this.#gate.owes) await this.#flushIfLate(next);
      const { done, value } = await next;
      // The blank line ends a last event that the provider left open.
      await this.#feed(done ? "\n\n" : decoder.decode(value, { stream: true }));
      if (done) return;
    }
    await chunks.return?.();
    const linger = setTimeout(() => body.destroy(), LINGER_MS).unref();
    body
      .on("error", () => {})
      .once("close", () => clearTimeout(linger))
      .resume();
  }

  async #flushIfLate(next: Promise<unknown>): Promise<void> {
    if ((await Promise.race([next, delay(FLUSH_MS, "late", { ref: false })])) !== "late") return;
    this.#unwritten += this.#gate.flush();
    await this.#write();
  }

  #feed(text: string): Promise<void> {
    this.#events = 0;
    this.#parser.feed(text);
    this.#stream.source.weight.streamed(text.length, this.#events);
    return this.#write();
  }

  #take(message: EventSourceMessage): void {
    this.#events++;
    if (this.#gate.done) return;
    checkValues(message.data);
    if (message.event === "error") {
      throw reportedFailure("sent an error", parseErrorBody(message.data), this.#stream.source.provider.redact);
    }
    this.#options.tap?.(message, (data) => readPayload(data, this.#stream.source.provider));
    this.#unwritten += this.#gate.pass(message);
  }

  async #write(): Promise<void> {
    const { write, beforeCalls, deferUntilText } = this.#options;
    if (this.#unwritten === "" || (deferUntilText && !this.#gate.hasText)) return;
    if (this.#gate.relaysCalls) await beforeCalls?.();
    const behind = write(this.#unwritten);
    this.#unwritten = "";
    if (behind) await unlessAborted(behind, this.#stream.signal);
  }
}

/** Rejects with the signal's reason, or with a 502 if the stream fails or stops short. */
export function relay(stream: UpstreamStream, options: RelayOptions): Promise<RelayedStream> {
  return new StreamRelay(stream, options).run();
}
