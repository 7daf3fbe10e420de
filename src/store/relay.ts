// Carries the bus between replicas over one Redis connection, which is replaced whenever it fails or falls silent.
//
// A cluster passes messages between all its nodes, and a deployment's keys share one slot. So there too one connection is
// enough: to the node that has that slot.

import { randomUUID } from "node:crypto";
import { isIPv6 } from "node:net";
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
  /** Starts the name of the channel. */
  prefix: string;
  /** Starts every key, and has a hash tag. */
  keyPrefix: string;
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

/** The URL of another node of the cluster, which has the same credentials. With no host, it is on the same one. */
function nodeAt(url: string, host: string, port: number | string): string {
  const hostname = isIPv6(host) ? `[${host}]` : host;
  return Object.assign(new URL(url), { port: String(port), ...(hostname && { hostname }) }).href;
}

function movedTo(url: string, error: unknown): string | undefined {
  const [, host = "", port] = /^MOVED \d+ (.*):(\d+)$/.exec(messageOf(error)) ?? [];
  return port && nodeAt(url, host, port);
}

/** None unless it is a cluster. */
async function nodesOf(client: RedisClient, url: string): Promise<string[]> {
  const slots = await client.clusterSlots().catch(() => []);
  const nodes = slots.flatMap(({ master, replicas }) => [master, ...replicas]);
  return [...new Set(nodes.map(({ host, port }) => nodeAt(url, String(host ?? ""), Number(port))))];
}

/** Resolves after the first attempt to connect, whatever came of it. */
export async function openRelay({ url, prefix, keyPrefix, deliver, log }: RelayOptions): Promise<Relay> {
  const topic = topicOf(url, prefix);
  const self = randomUUID();
  const closing = new AbortController();
  let live: RedisClient | undefined;
  let down = false;
  let address = url;
  let nodes: string[] = [];
  let failures = 0;

  function receive(text: string): void {
    if (text.startsWith(self)) return;
    try {
      const [channel, message] = JSON.parse(text.slice(self.length));
      if (typeof channel === "string" && typeof message === "string") deliver(channel, message);
    } catch {
      log.warn("ignored a message in Redis that no replica sent");
    }
  }

  async function probe(client: RedisClient): Promise<void> {
    if (client !== live) {
      await client.connect();
      await client.subscribe(topic, receive);
      nodes = await nodesOf(client, address);
    }
    // A command with a key, so that a node which does not have the slot says who has.
    await (nodes.length > 0 ? client.pTTL(keyPrefix) : client.ping());
  }

  async function check(mayFollow = true): Promise<void> {
    // A failure also rejects the next command.
    const client = live ?? newClient(address).on("error", () => {});
    try {
      await promptly(probe(client));
      if (down) log.info("Redis is back");
      live = client;
    } catch (err) {
      live = undefined;
      if (client.isOpen) client.destroy();
      const owner = movedTo(address, err);
      address = owner ?? nodes[failures++ % (nodes.length + 1)] ?? url;
      if (owner && mayFollow) return check(false);
      if (!down) log.warn({ err }, "Redis is away; replicas learn of changes from the database until it is back");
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
