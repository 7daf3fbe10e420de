// A cache of database reads. The bus empties it early; without the bus, nothing is more than a second old.

import { LRUCache } from "lru-cache";
import type { Bus } from "./bus.ts";

// A little under a second, so that the request which follows the read fits in it too.
const LIFETIME_MS = 900;

export class BriefCache<V> {
  readonly #entries = new LRUCache<string, Promise<V>>({ max: 20_000, ttl: LIFETIME_MS, ttlResolution: 0 });
  readonly #bus: Bus;
  readonly #channel: string;

  constructor(bus: Bus, channel: string) {
    this.#bus = bus;
    this.#channel = channel;
    bus.subscribe(channel, (key) => this.#entries.delete(key));
  }

  get(key: string, load: () => Promise<V>): Promise<V> {
    const cached = this.#entries.get(key);
    if (cached) return cached;
    const loading = load();
    this.#entries.set(key, loading);
    loading.catch(() => this.#entries.delete(key));
    return loading;
  }

  /** On every replica. Call it after the change has committed. */
  forget(key: string): void {
    this.#bus.publish(this.#channel, key);
  }
}
