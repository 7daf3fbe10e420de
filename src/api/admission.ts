// Bounds the heap that requests in flight can take, and the time that a body may take to arrive.

import type { IncomingMessage } from "node:http";
import { getHeapStatistics } from "node:v8";
import { CountersignError } from "../base/errors.ts";
import type { Pacer } from "../base/pacer.ts";
import { FairCapacity } from "../base/sandbox/capacity.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Caller } from "../identity/caller.ts";

const MIB = 1024 * 1024;
const PER_REQUEST = 32 * 1024;
/** As text and as parsed strings, each at up to two bytes a character. */
const PER_BYTE = 4;
/** `{}` is two bytes of text, 64 once parsed, and as much again in a checked copy. */
const PER_VALUE = 128;
/** The part of the capacity that requests may hold while they wait for people. */
const WAITING_SHARE = 0.6;

/** The most heap that JSON of that size takes. */
export const heapFor = (bytes: number, values: number): number => bytes * PER_BYTE + values * PER_VALUE;

const waitingLane = (lane: string): string => `${lane} waiting`;

/** What one request holds. */
export interface Reservation {
  /** Call it when the whole body has been parsed. Throws `overloaded`. */
  parsed(values: number): void;
  /** Call it for what else is read or made, and kept until the reply. Throws `overloaded`. */
  grow(characters: number, values?: number): void;
  /** Moves what it holds to a second share of its key's, so that the key's other requests have room. False if that is full. */
  beginWaiting(): boolean;
  weight(): number;
  /** Await it before a costly step, so that other tenants get their time. */
  turn(): Promise<void>;
  release(): void;
}

export class AdmissionControl {
  readonly #limits: Limits;
  readonly #pacer: Pacer;
  readonly #shares: FairCapacity;
  readonly capacity: number;
  requests = 0;
  held = 0;
  #waiting = 0;

  constructor(limits: Limits, pacer: Pacer) {
    this.#pacer = pacer;
    this.#limits = limits;
    this.capacity = Math.floor(
      limits.in_flight_mb ? limits.in_flight_mb * MIB : getHeapStatistics().heap_size_limit / 2,
    );
    this.#shares = new FairCapacity(this.capacity);
  }

  /** Throws `overloaded`. `refuse` answers a request whose body turns out too slow, or too large for what is free. */
  admit({ key_id: lane, tenant }: Caller, request: IncomingMessage, refuse: (error: unknown) => void): Reservation {
    const { body_bytes, body_seconds } = this.#limits;
    this.#pacer.noteRequest(tenant);
    const declared = Number(request.headers["content-length"] ?? 0);
    // One that declares too much is refused unread.
    let bytes = declared > body_bytes ? 0 : declared;
    let weight = this.#resize(lane, 0, bytes, 0);
    let values = 0;
    let waitingWeight = 0;
    let released = false;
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
        if (!released) weight = this.#resize(lane, weight, bytes, 0);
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
        if (!released) weight = this.#resize(lane, weight, bytes, values);
      },
      grow: (characters, count = 0) => {
        bytes += characters;
        values += count;
        if (!released) weight = this.#resize(lane, weight, bytes, values);
      },
      beginWaiting: () => {
        if (released || weight === 0) return true;
        // By now it has only one copy of what it read.
        const kept = Math.ceil((weight + PER_REQUEST) / 2);
        if (this.#waiting + kept > this.capacity * WAITING_SHARE) return false;
        if (!this.#shares.move(lane, weight, waitingLane(lane), kept)) return false;
        this.#waiting += kept;
        this.held += kept - weight;
        waitingWeight += kept;
        [weight, bytes, values] = [0, 0, 0];
        return true;
      },
      weight: () => weight + waitingWeight,
      turn: () => this.#pacer.turn(tenant),
      release: () => {
        if (released) return;
        released = true;
        clearTimeout(timer);
        this.#shares.release(lane, weight);
        if (waitingWeight > 0) this.#shares.release(waitingLane(lane), waitingWeight);
        this.#waiting -= waitingWeight;
        this.held -= weight + waitingWeight;
        this.requests--;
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
