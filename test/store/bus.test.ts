import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { openBus } from "../../src/store/bus.ts";
import { redisUrl } from "../support/needs.ts";
import { proxyTo } from "./proxy.ts";

const redis = redisUrl();
const PATIENT = { timeout: 20_000, interval: 20 };

async function open(url, namespace = randomUUID()) {
  const bus = await openBus({ url, namespace, log: createLog("silent") });
  onTestFinished(bus.close);
  const heard = [];
  const unsubscribe = bus.subscribe("news", (message) => heard.push(message));
  return { bus, heard, unsubscribe, namespace };
}

describe.for([
  { kind: "in-process", url: undefined, skip: false },
  { kind: "Redis", url: redis, skip: !redis },
])("the $kind bus", ({ url, skip }) => {
  test.skipIf(skip)("calls the channel's listeners at once, and only once", async () => {
    const { bus, heard } = await open(url);
    bus.publish("news", "a");
    bus.publish("other", "b");
    expect(heard).toEqual(["a"]);
    await bus.redis?.ping();
    expect(heard).toEqual(["a"]);
    expect(bus.redis !== undefined).toBe(url !== undefined);
  });

  test.skipIf(skip)("stops calling a listener that left, however often it leaves", async () => {
    const { bus, heard, unsubscribe } = await open(url);
    unsubscribe();
    bus.subscribe("news", () => heard.push("newcomer"));
    unsubscribe();
    bus.publish("news", "a");
    expect(heard).toEqual(["newcomer"]);
  });

  test.skipIf(skip)("carries on past a listener that throws, and after closing", async () => {
    const { bus, heard } = await open(url);
    bus.subscribe("news", () => JSON.parse("{"));
    bus.subscribe("news", () => heard.push("last"));
    await bus.close();
    bus.publish("news", "a");
    expect(heard).toEqual(["a", "last"]);
  });
});

describe.skipIf(!redis)("between replicas", () => {
  test("messages arrive intact and in order, in their own deployment only", async () => {
    const sender = await open(redis);
    const peer = await open(redis, sender.namespace);
    const otherDatabase = Object.assign(new URL(redis), { pathname: "/9" }).href;
    const strangers = [await open(redis), await open(otherDatabase, sender.namespace)];
    const messages = ["", "two\nlines", "\0\ud800é"];
    for (const message of messages) sender.bus.publish("news", message);
    await expect.poll(() => peer.heard, PATIENT).toEqual(messages);
    for (const { bus, heard } of strangers) {
      await bus.redis.ping();
      expect(heard).toEqual([]);
    }
  });

  test.for(["stop", "freeze"])("a %s of Redis, at start or later, passes by itself", async (fault) => {
    const proxy = await proxyTo(redis, 6379);
    onTestFinished(proxy.close);
    proxy[fault]();
    const { bus, heard, namespace } = await open(proxy.url);
    const peer = await open(redis, namespace);
    for (const round of ["at start", "later"]) {
      await expect.poll(() => bus.redis === undefined, PATIENT).toBe(true);
      bus.publish("news", "while away");
      expect(heard.at(-1)).toBe("while away");
      proxy.resume();
      await expect.poll(() => bus.redis !== undefined, PATIENT).toBe(true);
      peer.bus.publish("news", round);
      await expect.poll(() => heard, PATIENT).toContain(round);
      proxy[fault]();
    }
    expect(peer.heard).toEqual(["at start", "later"]);
  });
});

test("a malformed address names the setting", async () => {
  await expect(open("redis://127.0.0.1:port")).rejects.toThrow("REDIS_URL");
});
