// Counts a provider's reply against the heap as it arrives, before it is parsed.

import { getHeapStatistics } from "node:v8";
import { upstreamFailed } from "./failure.ts";

/** Counts as much as a request body of that size. Throws `overloaded`. */
export type Reserve = (characters: number, values?: number) => void;

/** Counted by commas and opening brackets. A value takes up to 64 bytes, and one reply may have a third of the heap. */
const MAX_VALUES = Math.min(4_000_000, Math.floor(getHeapStatistics().heap_size_limit / 192));
/** What each event of a stream repeats, such as its id and model, and which is not kept. */
const ENVELOPE = { characters: 400, values: 32 };
const LEAST_EVENT_CHARACTERS = 16;

const tooManyValues = (): Error => upstreamFailed(`sent more than ${MAX_VALUES} JSON values`);

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, OPEN_OBJECT] = Buffer.from('"\\,[{');

/** Gathers JSON, and throws as soon as it would not fit in the heap once parsed. No one step reads all of it. */
export class BoundedJson {
  readonly #chunks: Buffer[] = [];
  #bytes = 0;
  #counted = 0;
  #values = 0;
  #inString = false;
  #escaped = false;

  add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes <= MAX_VALUES) return;
    while (this.#counted < this.#chunks.length) this.#count(this.#chunks[this.#counted++] as Buffer);
    if (this.#values > MAX_VALUES) throw tooManyValues();
  }

  /** Call it once. It keeps nothing. */
  take(): Buffer {
    return Buffer.concat(this.#chunks.splice(0));
  }

  #count(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#escaped) this.#escaped = false;
      else if (byte === QUOTE) this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = byte === BACKSLASH;
      else if (byte === COMMA || byte === OPEN_ARRAY || byte === OPEN_OBJECT) this.#values++;
    }
  }
}

/** The same check, for one event of a stream. */
export function checkValues(text: string): void {
  if (text.length > MAX_VALUES) new BoundedJson().add(Buffer.from(text));
}

/** Each method throws `overloaded` when there is no room. */
export class ReplyWeight {
  /** Await it before each step of reading a large reply. */
  readonly turn: () => Promise<void>;
  readonly #reserve: Reserve | undefined;
  #streamedValues = 0;

  constructor(reserve: Reserve | undefined, turn = async (): Promise<void> => {}) {
    this.turn = turn;
    this.#reserve = reserve;
  }

  /** A whole reply is written again, for the caller and for the store. */
  readonly received = (bytes: number): void => this.#reserve?.(2 * bytes);

  /** Unlike a request's, its values have no checked copy. */
  readonly scanned = (values: number): void => this.#reserve?.(0, values / 2);

  /** For a piece of a stream, in which that many events ended. */
  streamed(characters: number, events: number): void {
    this.#reserve?.(Math.max(events * LEAST_EVENT_CHARACTERS, characters - events * ENVELOPE.characters));
  }

  /** Most values of a stream are passed on, and not kept. */
  readonly scannedEvent = (values: number): void => {
    if (values <= ENVELOPE.values) return;
    this.#streamedValues += values - ENVELOPE.values;
    if (this.#streamedValues > MAX_VALUES) throw tooManyValues();
    this.#reserve?.(0, (values - ENVELOPE.values) / 4);
  };
}
