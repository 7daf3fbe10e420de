// Counts each key's requests in windows that start at its first request: across replicas with Redis, here without.

import { LRUCache } from "lru-cache";
import { CountersignError } from "../base/errors.ts";
import type { RateLimit } from "../base/settings/operations.ts";
import type { Bus, RedisClient } from "../store/bus.ts";

interface Window {
  count: number;
  endsAt: number;
}

const REDIS_TIMEOUT_MS = 250;
const COUNT = `
  local count = redis.call("incr", KEYS[1])
  if count == 1 then redis.call("pexpire", KEYS[1], ARGV[1]) end
  return { count, redis.call("pttl", KEYS[1]) }`;

export async function countInRedis(redis: RedisClient, key: string, windowMs: number): Promise<Window> {
  const [count, left] = (await redis.eval(COUNT, { keys: [key], arguments: [String(windowMs)] })) as [number, number];
  return { count, endsAt: performance.now() + left };
}

export class Rates {
  readonly #limit: RateLimit;
  readonly #bus: Bus;
  readonly #windows = new LRUCache<string, Window>({ max: 100_000 });

  constructor(limit: RateLimit, bus: Bus) {
    this.#limit = limit;
    this.#bus = bus;
  }

  /** Throws `rate_limited` once the key has used up its window. */
  async count(keyId: string): Promise<void> {
    const { requests, seconds } = this.#limit;
    let window = this.#windows.get(keyId);
    if (!window || window.endsAt <= performance.now()) {
      window = { count: 0, endsAt: performance.now() + seconds * 1000 };
      this.#windows.set(keyId, window);
    }
    let position = ++window.count;
    const shared = position <= requests && (await this.#shared(keyId));
    if (shared) {
      position = Math.max(position, shared.count);
      // Remembered, so that counting goes on from here if Redis goes away.
      window.count = Math.max(window.count, shared.count);
      window.endsAt = Math.min(window.endsAt, shared.endsAt);
    }
    if (position <= requests) return;
    const wait = Math.max(1, Math.ceil((window.endsAt - performance.now()) / 1000));
    const message = `The key may make ${requests} requests in ${seconds} s (rate_limit). Try again in ${wait} s.`;
    throw new CountersignError("rate_limited", message, { headers: { "retry-after": String(wait) } });
  }

  #shared(keyId: string): Promise<Window | undefined> | undefined {
    const { redis, prefix } = this.#bus;
    if (!redis) return undefined;
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, REDIS_TIMEOUT_MS, undefined);
      countInRedis(redis, `${prefix}rate:${keyId}`, this.#limit.seconds * 1000)
        .then(resolve, () => resolve(undefined))
        .finally(() => clearTimeout(timer));
    });
  }
}
