// Tells the page when to read again: on each event, after each reconnection, and every few seconds, since a caller
// hanging up makes no event.

import { type GatewayClient, isPassing } from "../../api/client.ts";
import type { ApprovalEvent } from "../../approvals/events.ts";
import { readClocks } from "./clock.ts";

/** Given the hold that changed, or nothing when any may have. */
type Listener = (id?: string) => void;

const RETRY_MS = 1000;
const POLL_MS = 5000;

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export class Live {
  readonly #client: GatewayClient;
  readonly #listeners = new Set<Listener>();

  constructor(client: GatewayClient) {
    this.#client = client;
  }

  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  announce(id?: string): void {
    for (const listener of this.#listeners) listener(id);
  }

  /** Runs until `signal` aborts. Rejects when the gateway refuses the key. */
  async follow(signal: AbortSignal, onConnected: (connected: boolean) => void): Promise<void> {
    const poll = setInterval(() => this.announce(), POLL_MS);
    let stream = new AbortController();
    // A browser allows six connections to a host, so hidden tabs must not each keep one. They poll.
    document.addEventListener("visibilitychange", () => document.hidden && stream.abort(), { signal });
    try {
      for (; !signal.aborted; await sleep(RETRY_MS)) {
        if (document.hidden) continue;
        stream = new AbortController();
        await this.#read(AbortSignal.any([signal, stream.signal]), onConnected);
      }
    } finally {
      clearInterval(poll);
    }
  }

  async #read(signal: AbortSignal, onConnected: (connected: boolean) => void): Promise<void> {
    try {
      for await (const { data } of this.#client.events("/v1/approvals/events", { signal })) {
        if (data === undefined) await readClocks(this.#client);
        onConnected(true);
        this.announce((data as ApprovalEvent | undefined)?.data.id);
      }
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
    if (!signal.aborted) onConnected(false);
  }
}
