// Carries the bus between replicas over one Redis connection, which is replaced whenever it fails or falls silent.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "redis";
import { CountersignError, messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";

const PATIENCE_MS = 2000;
const PAUSE_MS = 500;

// RESP3 lets a subscribed connection run other commands too.
const newClient = (url: string) =>
  createClient({
    url,
    RESP: 3,
    disableOfflineQueue: true,
    commandsQueueMaxLength: 10_000,
    maintNotifications: "disabled",
    socket: { connectTimeout: PATIENCE_MS, reconnectStrategy: false },
  });

export type RedisClient = ReturnType<typeof newClient>;

export interface Relay {
  client(): RedisClient | undefined;
  send(channel: string, message: string): void;
  close(): Promise<void>;
}

interface RelayOptions {
  url: string;
  prefix: string;
  deliver(channel: string, message: string): void;
  log: Log;
}

function promptly<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer in ${PATIENCE_MS} ms`)), PATIENCE_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Redis shares channels among its numbered databases, so the number is part of the name. */
function topicOf(url: string, prefix: string): string {
  try {
    return `${prefix}bus:${newClient(url).options?.database ?? 0}`;
  } catch (error) {
    throw new CountersignError("invalid_setting", `REDIS_URL is not a Redis URL: ${messageOf(error)}`);
  }
}

/** Resolves after the first attempt to connect, whatever came of it. */
export async function openRelay({ url, prefix, deliver, log }: RelayOptions): Promise<Relay> {
  const topic = topicOf(url, prefix);
  const self = randomUUID();
  const closing = new AbortController();
  let live: RedisClient | undefined;
  let down = false;

  function receive(text: string): void {
    if (text.startsWith(self)) return;
    try {
      const [channel, message] = JSON.parse(text.slice(self.length));
      if (typeof channel === "string" && typeof message === "string") deliver(channel, message);
    } catch {
      log.warn("ignored a message in Redis that no replica sent");
    }
  }

  async function check(): Promise<void> {
    // A failure also rejects the next command.
    const client = live ?? newClient(url).on("error", () => {});
    try {
      await promptly<unknown>(live ? live.ping() : client.connect().then(() => client.subscribe(topic, receive)));
      if (down) log.info("Redis is back");
      live = client;
    } catch (err) {
      if (!down) log.warn({ err }, "Redis is away; replicas learn of changes from the database until it is back");
      live = undefined;
      if (client.isOpen) client.destroy();
    }
    down = !live;
  }

  async function watch(): Promise<void> {
    while (await sleep(PAUSE_MS, true, { signal: closing.signal }).catch(() => false)) await check();
    // Lets what was just published leave.
    if (live) await check();
    if (live?.isOpen) live.destroy();
    live = undefined;
  }

  await check();
  const watching = watch();
  const client = (): RedisClient | undefined => (live?.isReady ? live : undefined);
  return {
    client,
    send(channel, message) {
      client()
        ?.publish(topic, self + JSON.stringify([channel, message]))
        .catch(() => {});
    },
    close() {
      closing.abort();
      return watching;
    },
  };
}
