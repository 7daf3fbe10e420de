import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { startGateway } from "../../src/testing/gateway.ts";
import { startModel } from "../../src/testing/model.ts";
import { callReply } from "../../src/testing/script.ts";
import { adviceOf, callsOf, PROFILES, redeem, TOOLS, vote } from "../approvals/desk.ts";
import { proxyTo } from "../store/proxy.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { freshPostgres, onServer } from "../support/database.ts";
import { postgresUrl, redisUrl } from "../support/needs.ts";

const PATIENT = { timeout: 30_000, interval: 200 };
const RATE = 300;

describe.skipIf(!postgresUrl() || !redisUrl())("two gateways on one PostgreSQL and Redis", () => {
  const events = [];
  const receiver = createServer(async (request, response) => response.end(void events.push(await json(request))));
  let [store, redis, model, a, b] = [];

  beforeAll(async () => {
    [store, redis, model] = await Promise.all([freshPostgres(), proxyTo(redisUrl(), 6379), startModel()]);
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    const settings = {
      database_url: store.url,
      redis_url: redis.url,
      admin_key: `cs_${randomUUID()}`,
      rules: { bundle: fixtureBundle("terms") },
      profiles: PROFILES,
      rate_limit: { requests: RATE, seconds: 600 },
      webhooks: [
        { url: `http://127.0.0.1:${receiver.address().port}`, secret: `whsec_${randomBytes(32).toString("base64")}` },
      ],
    };
    // At once, on a database with no tables, and each with a signing key of its own.
    const start = (name) =>
      startGateway({ model, settings: { ...settings, data_dir: join(store.dataDir, name) }, checkReplies: true });
    [a, b] = await Promise.all([start("a"), start("b")]);
  });
  afterAll(async () => {
    await Promise.all([a.close(), b.close(), model.close()]);
    redis.close();
    receiver.close();
    await store.remove();
  });

  /** One key, at each gateway. */
  async function both(role, profile = undefined) {
    const atA = await a.admin.newKey({ principal: randomUUID(), roles: [role], profile });
    return [atA, new Client(b, atA.key, atA.id)];
  }
  function ask(agent, name, options = undefined) {
    model.reply(callReply(name, { amount: 5 }));
    return agent.chat({ tools: TOOLS }, options);
  }

  test("have one identity, and one JWKS with both signing keys", async () => {
    expect((await onServer(store.url, "select from deployment")).rowCount).toBe(1);
    const keysAt = async ({ admin }) => (await admin.get("/.well-known/jwks.json")).body.keys;
    await expect.poll(() => keysAt(a), PATIENT).toHaveLength(2);
    await expect.poll(() => keysAt(b), PATIENT).toEqual(await keysAt(a));
  });

  test("replay at one what the other answered", async () => {
    const [atA, atB] = await both("agent", "enforce");
    const options = { headers: { "idempotency-key": "once" } };
    const first = await ask(atA, "read", options);
    const again = await atB.chat({ tools: TOOLS }, options);
    expect([again.text, again.headers.get("x-idempotent-replay")]).toEqual([first.text, "true"]);
    expect(model.requests).toHaveLength(1);
  });

  test("share a hold and its votes, release it once, and send each event once", async () => {
    const agents = await both("agent", "enforce");
    const [hold] = adviceOf(await ask(agents[0], "pay")).held;
    expect(adviceOf(await ask(agents[1], "pay")).held[0].hold_id).toBe(hold.hold_id);
    expect((await vote((await both("approver"))[1], hold)).body.status).toBe("approved");
    const tries = await Promise.all([...agents, ...agents].map((agent) => redeem(agent, hold)));
    expect(tries.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
    const sent = () =>
      events
        .filter(({ data }) => data.id === hold.hold_id)
        .map(({ type }) => type)
        .sort();
    await expect.poll(sent, PATIENT).toEqual(["approval.approved", "approval.pending", "approval.released"]);
    await expect
      .poll(async () => (await b.admin.get("/metrics")).text, PATIENT)
      .toContain("countersign_webhook_backlog 0\n");
  });

  test("release a call once to retries with one key, and to the newest of those that wait", async () => {
    const [retrying, waiting, [approver]] = [
      await both("agent", "enforce"),
      await both("agent", "waits"),
      await both("approver"),
    ];
    const options = { headers: { "idempotency-key": "held" } };
    await vote(approver, adviceOf(await ask(retrying[0], "pay", options)).held[0]);
    const tries = await Promise.all([...retrying, ...retrying].map((agent) => agent.chat({ tools: TOOLS }, options)));
    const fresh = tries.filter(({ status, headers }) => status === 200 && !headers.has("x-idempotent-replay"));
    expect(fresh.map((reply) => callsOf(reply).length)).toEqual([1]);

    const { principal } = (await waiting[0].get("/v1/keys/self")).body;
    const receipts = async () => (await a.admin.get(`/v1/receipts?principal=${principal}`)).body.items;
    const replies = [];
    for (const agent of waiting) {
      replies.push(ask(agent, "pay"));
      await expect.poll(receipts, PATIENT).toHaveLength(replies.length);
    }
    await vote(approver, (await waiting[0].get("/v1/approvals")).body.items[0]);
    expect((await Promise.all(replies)).map((reply) => callsOf(reply)?.length)).toEqual([undefined, 1]);
  });

  async function waiterIsWoken() {
    const [[agent, agentAtB], [, approver]] = [await both("agent", "waits"), await both("approver")];
    const waiting = ask(agent, "pay");
    const pending = async () => (await agentAtB.get("/v1/approvals?status=pending")).body.items;
    await expect.poll(pending, PATIENT).toHaveLength(1);
    await vote(approver, (await pending())[0]);
    expect(callsOf(await waiting)).toHaveLength(1);
  }
  async function revocationSpreads() {
    const [, atB] = await both("agent");
    expect((await atB.get("/v1/keys/self")).status).toBe(200);
    await a.admin.delete(`/v1/keys/${atB.id}`);
    await new Promise((resolve) => setTimeout(resolve, 1000));
    expect((await atB.get("/v1/keys/self")).status).toBe(401);
  }
  async function allowed(clients, requests) {
    let count = 0;
    for (let at = 0; at < requests; at++)
      count += (await clients[at % clients.length].get("/v1/keys/self")).status === 200;
    return count;
  }

  test("wake a request that waits at one with a vote at the other", waiterIsWoken);
  test("stop a key at one within a second of its revocation at the other", revocationSpreads);
  test("share a key's rate limit", async () => {
    expect(await allowed(await both("agent"), RATE + 10)).toBe(RATE);
  });

  test("do without Redis, each with a rate limit of its own", async () => {
    const clients = await both("agent");
    expect(await allowed(clients, 100)).toBe(100);
    redis.stop();
    await expect.poll(async () => (await b.admin.get("/metrics")).text, PATIENT).toContain("countersign_redis_up 0");
    expect(await allowed([clients[1]], RATE - 90)).toBe(RATE - 100);
    await waiterIsWoken();
    await revocationSpreads();
  });
});
