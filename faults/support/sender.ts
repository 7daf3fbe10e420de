// Sends requests as a patient client would, to the replicas in turn, and notes how each attempt went.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { type Answered, Client, type SendOptions } from "../../src/testing/client.ts";
import type { Replica } from "./replica.ts";
import { until } from "./rig.ts";

export interface Attempt {
  path: string;
  began: number;
  ended: number;
  /** 0 if the connection failed. */
  status: number;
}

const PATIENCE_MS = 120_000;

/** A stream that has begun can only fail by an event. */
function statusOf({ status, body, text }: Answered): number {
  return body === undefined && /"code":"(store_unavailable|overloaded)"/.test(text) ? 503 : status;
}

export class Sender {
  readonly attempts: Attempt[] = [];
  /** Aborting it ends all retries. */
  readonly abandon = new AbortController();
  readonly #replicas: Replica[];
  #turn = 0;

  constructor(replicas: Replica[]) {
    this.#replicas = replicas;
  }

  /** Those that a client has to try again. */
  get failures(): Attempt[] {
    return this.attempts.filter(({ status }) => status === 0 || status >= 500);
  }

  /** Tries again after a lost connection, a 503, or a 409 that asks for it. Any other answer is final. */
  async send({ key }: Client, method: string, path: string, body?: object, options?: SendOptions): Promise<Answered> {
    for (const start = performance.now(); performance.now() - start < PATIENCE_MS; await delay(100)) {
      const client = new Client(await this.#route(), key);
      const began = performance.now();
      const signal = AbortSignal.timeout(PATIENCE_MS);
      const answer = await client.send(method, path, body, { ...options, signal }).catch(() => undefined);
      const status = answer ? statusOf(answer) : 0;
      this.attempts.push({ path, began, ended: performance.now(), status });
      if (!answer) continue;
      if (status >= 300) assert.doesNotMatch(answer.text, /"(tool_calls|grant)"/, `A call left in a ${status}.`);
      if (status !== 503 && answer.body?.error?.code !== "idempotency_in_flight") return answer;
    }
    throw new Error(`${method} ${path} had no final answer in ${PATIENCE_MS / 1000} s.`);
  }

  async #route(): Promise<Replica> {
    const routed = (): Replica[] => {
      this.abandon.signal.throwIfAborted();
      return this.#replicas.filter((replica) => replica.routed);
    };
    await until("a replica to route to", () => routed().length > 0);
    return routed()[this.#turn++ % routed().length] as Replica;
  }
}
