import { createClient } from "redis";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../bench/support/processes.ts";
import { createLog } from "../../src/base/log.ts";
import { checkRedis } from "../../src/cli/operations/doctor/services.ts";
import { Rates } from "../../src/identity/rates.ts";
import { openBus } from "../../src/store/bus.ts";
import { program } from "../support/needs.ts";
import { startServer } from "./servers.ts";

const redis = program("redis-server");
const PATIENT = { timeout: 30_000, interval: 50 };
const rate_limit = { requests: 2, seconds: 600 };

async function startNode(...flags) {
  const { port, stop } = await startServer(redis, (_, at) => ["--bind", "127.0.0.1", "--port", at, ...flags]);
  const url = `redis://127.0.0.1:${port}`;
  const client = createClient({ url, socket: { reconnectStrategy: false } }).on("error", () => {});
  await client.connect();
  onTestFinished(stop);
  return { url, port, stop, run: (...words) => client.sendCommand(words.map(String)) };
}

test.skipIf(!redis)("replicas on a Redis Cluster share rates and messages, also after a failover", async () => {
  const nodes = [];
  while (nodes.length < 3) {
    const gossip = await freePort();
    nodes.push({ gossip, ...(await startNode("--cluster-enabled", "yes", "--cluster-port", gossip)) });
  }
  const [first, second, standby] = nodes;
  await first.run("cluster", "addslotsrange", 0, 16383);
  for (const node of [second, standby]) await node.run("cluster", "meet", "127.0.0.1", first.port, first.gossip);
  const id = await first.run("cluster", "myid");
  await expect.poll(() => standby.run("cluster", "replicate", id), PATIENT).toBe("OK");
  for (const { run } of nodes) await expect.poll(() => run("cluster", "info"), PATIENT).toContain("cluster_state:ok");
  await expect.poll(() => first.run("cluster", "slots").then(String), PATIENT).toContain(String(standby.port));

  const buses = await Promise.all([first, second].map(({ url }) => openBus({ url, log: createLog("silent") })));
  for (const bus of buses) onTestFinished(bus.close);
  const [one, other] = buses.map((bus) => new Rates(rate_limit, bus));
  const thirdRequest = async () => {
    const key = crypto.randomUUID();
    await one.count(key);
    await one.count(key);
    return other.count(key).catch(({ code }) => code);
  };
  expect(await thirdRequest()).toBe("rate_limited");
  expect(await checkRedis({ redis_url: second.url, rate_limit })).toMatchObject({
    message: expect.stringContaining("Cluster"),
  });

  await first.stop();
  await standby.run("cluster", "failover", "takeover");
  await expect.poll(thirdRequest, PATIENT).toBe("rate_limited");
  const heard = new Promise((resolve) => buses[1].subscribe("news", resolve));
  buses[0].publish("news", "back");
  expect(await heard).toBe("back");
});

test.skipIf(!redis)("doctor says when Redis answers, but will not count rates", async () => {
  const { url, run } = await startNode();
  await run("acl", "setuser", "default", "-eval");
  expect(await checkRedis({ redis_url: url })).toMatchObject({ status: "ok" });
  expect((await checkRedis({ redis_url: url, rate_limit })).message).toMatch(/count rates alone.*NOPERM/);
});
