// Hints between the parts of one process and, through Redis, between replicas. A hint may be lost; the database is the truth.

import type { Log } from "../base/log.ts";
import type { RedisClient, Relay } from "./relay.ts";

export type { RedisClient };

export interface Bus {
  /** Listeners in this process have been called by the time it returns. Never throws. */
  publish(channel: string, message: string): void;
  /** Answers with the function that unsubscribes. */
  subscribe(channel: string, listener: (message: string) => void): () => void;
  /** Undefined while Redis is absent, down or silent. Its commands may still fail. */
  readonly redis: RedisClient | undefined;
  /** Start every Redis key with this, so that deployments can share a server, and in a cluster each has one slot. */
  readonly prefix: string;
  close(): Promise<void>;
}

export interface BusOptions {
  url?: string | undefined;
  /** The same on all replicas of one deployment. */
  namespace?: string | undefined;
  log: Log;
}

export async function openBus({ url, namespace = "default", log }: BusOptions): Promise<Bus> {
  const channels = new Map<string, Set<(message: string) => void>>();
  const deliver = (channel: string, message: string): void => {
    for (const listener of [...(channels.get(channel) ?? [])]) {
      try {
        listener(message);
      } catch (err) {
        log.error({ err }, "a bus listener failed");
      }
    }
  };
  const prefix = `countersign:${namespace}:`;
  const keyPrefix = `countersign:{${namespace}}:`;
  let relay: Relay | undefined;
  if (url) relay = await (await import("./relay.ts")).openRelay({ url, prefix, keyPrefix, deliver, log });

  return {
    prefix: keyPrefix,
    get redis() {
      return relay?.client();
    },
    publish(channel, message) {
      relay?.send(channel, message);
      deliver(channel, message);
    },
    subscribe(channel, listener) {
      // Its own function, so that one listener can hold two subscriptions.
      const subscription = (message: string): void => listener(message);
      const listeners = channels.get(channel) ?? new Set();
      channels.set(channel, listeners.add(subscription));
      return () => {
        if (listeners.delete(subscription) && listeners.size === 0) channels.delete(channel);
      };
    },
    async close() {
      await relay?.close();
    },
  };
}
