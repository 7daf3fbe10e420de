// Counts a provider's reply against the heap as it arrives, before it is parsed.

import { getHeapStatistics } from "node:v8";
import { scanJson } from "../base/json/scan.ts";
import { upstreamFailed } from "./failure.ts";

/** Counts as much as a request body of that size. Throws `overloaded`. */
export type Reserve = (characters: number, values?: number) => void;

/** A value takes up to 64 bytes, and one reply may have a third of the heap. */
const MAX_VALUES = Math.min(4_000_000, Math.floor(getHeapStatistics().heap_size_limit / 192));
/** What each event of a stream repeats, such as its id and model, and which is not kept. */
const ENVELOPE = { characters: 400, values: 32 };
const LEAST_EVENT_CHARACTERS = 16;

const tooManyValues = (): Error => upstreamFailed(`sent more than ${MAX_VALUES} JSON values`);

/** Throws for JSON that would not fit in the heap once parsed. */
export function checkValues(text: string): void {
  if (text.length < 2 * MAX_VALUES) return;
  if (scanJson(text, Number.POSITIVE_INFINITY, MAX_VALUES).values > MAX_VALUES) throw tooManyValues();
}

/** Each method throws `overloaded` when there is no room. */
export class ReplyWeight {
  readonly #reserve: Reserve | undefined;
  #streamedValues = 0;

  constructor(reserve: Reserve | undefined) {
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
