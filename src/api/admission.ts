// Bounds the heap that requests in flight can take, and the time that a body may take to arrive.

import type { IncomingMessage } from "node:http";
import { getHeapStatistics } from "node:v8";
import { CountersignError } from "../base/errors.ts";
import { FairCapacity } from "../base/sandbox/capacity.ts";
import type { Limits } from "../base/settings/limits.ts";

const MIB = 1024 * 1024;
const PER_REQUEST = 32 * 1024;
/** As text and as parsed strings, each at up to two bytes a character. */
const PER_BYTE = 4;
/** `{}` is two bytes of text, 64 once parsed, and as much again in a checked copy. */
const PER_VALUE = 128;

/** The most heap that JSON of that size takes. */
export const heapFor = (bytes: number, values: number): number => bytes * PER_BYTE + values * PER_VALUE;

/** What one request holds. */
export interface Reservation {
  /** Call it when the whole body has been parsed. Throws `overloaded`. */
  parsed(values: number): void;
  /** Call it for text that is made from the body and kept until the reply. Throws `overloaded`. */
  grow(characters: number): void;
  release(): void;
}

export class AdmissionControl {
  readonly #limits: Limits;
  readonly #shares: FairCapacity;
  readonly capacity: number;
  requests = 0;
  held = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
    this.capacity = Math.floor(
      limits.in_flight_mb ? limits.in_flight_mb * MIB : getHeapStatistics().heap_size_limit / 2,
    );
    this.#shares = new FairCapacity(this.capacity);
  }

  /** Throws `overloaded`. `refuse` answers a request whose body turns out too slow, or too large for what is free. */
  admit(lane: string, request: IncomingMessage, refuse: (error: unknown) => void): Reservation {
    const { body_bytes, body_seconds } = this.#limits;
    const declared = Number(request.headers["content-length"] ?? 0);
    // One that declares too much is refused unread.
    let bytes = declared > body_bytes ? 0 : declared;
    let weight = this.#resize(lane, 0, bytes, 0);
    let values = 0;
    let timer: NodeJS.Timeout | undefined;
    this.requests++;

    const chunked = request.headers["transfer-encoding"] !== undefined;
    if (request.method !== "GET" && (chunked || bytes > 0)) {
      timer = setTimeout(() => {
        const message = `The body did not arrive in ${body_seconds} seconds (limits.body_seconds).`;
        refuse(new CountersignError("request_timeout", message, { headers: { connection: "close" } }));
      }, body_seconds * 1000).unref();
    }
    const onChunk = ({ length }: Buffer): void => {
      bytes += length;
      try {
        if (weight > 0) weight = this.#resize(lane, weight, bytes, 0);
      } catch (error) {
        // The rest is dropped as it comes.
        request.removeAllListeners("data").removeAllListeners("end");
        refuse(error);
      }
    };
    // Paused, so that nothing flows before the body's reader listens too.
    if (chunked && timer) request.on("data", onChunk).pause();

    return {
      parsed: (count) => {
        clearTimeout(timer);
        values = count;
        if (weight > 0) weight = this.#resize(lane, weight, bytes, values);
      },
      grow: (characters) => {
        bytes += characters;
        if (weight > 0) weight = this.#resize(lane, weight, bytes, values);
      },
      release: () => {
        if (weight === 0) return;
        clearTimeout(timer);
        this.#shares.release(lane, weight);
        this.held -= weight;
        this.requests--;
        weight = 0;
      },
    };
  }

  #resize(lane: string, from: number, bytes: number, values: number): number {
    // Capped, so that an idle gateway takes any body that is within the limits, and has room left beside it.
    const to = Math.min(PER_REQUEST + heapFor(bytes, values), Math.ceil(this.capacity * 0.8));
    if (!this.#shares.resize(lane, from, to)) {
      throw new CountersignError(
        "overloaded",
        "Too many requests, or too large ones, are in flight (limits.in_flight_mb).",
      );
    }
    this.held += to - from;
    return to;
  }
}
