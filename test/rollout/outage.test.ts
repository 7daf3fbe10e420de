import { afterAll, describe, expect, test } from "vitest";
import { callReply, startGateway } from "../../src/testing/index.ts";
import { call, connect, ERAS, textOf, useHttpServer } from "../mcp/support.ts";
import { proxyTo } from "../store/proxy.ts";
import { freshPostgres } from "../support/database.ts";
import { postgresUrl } from "../support/needs.ts";
import { agentOf, callsIn, DRIVERS, eventually, receiptsOf, unjudged } from "./support.ts";

describe.skipIf(!postgresUrl())("with the database away", async () => {
  if (!postgresUrl()) return;
  const [store, server] = [await freshPostgres(), await useHttpServer()];
  const proxy = await proxyTo(store.url, 5432);
  const watch = { mode: "observe", mcp_servers: ["http"] };
  const profiles = { stop: watch, freeze: watch, enforces: { bindings: { "*": { verdict: "act" } } } };
  const settings = { database_url: proxy.url, profiles, mcp_servers: { http: server.settings } };
  const gateway = await startGateway({ settings, checkReplies: true });
  afterAll(async () => {
    await gateway.close();
    proxy.close();
    await store.remove();
  });

  async function callsOf(agent, driver, stream, headers = {}) {
    gateway.model.reset();
    gateway.model.reply(callReply("wipe"));
    const body = driver.request({ turns: [{ role: "user", text: "Hi" }], tools: [{ name: "wipe" }], stream });
    const { status, text } = await agent.post(`/v1${driver.protocol.path}`, body, { headers });
    return status === 200 ? callsIn(driver, text, stream).length : status;
  }
  const [[, chat]] = DRIVERS;

  test.each(["stop", "freeze"])("after a %s, a key that observes goes on, and is counted", async (fault) => {
    const agent = await agentOf(gateway, fault, fault);
    const [unseen, revoked] = [await agentOf(gateway, "unseen", fault), await agentOf(gateway, "revoked", fault)];
    const enforced = await agentOf(gateway, "enforced", "enforces");
    for (const each of [agent, enforced]) expect(await callsOf(each, chat, false)).toBe(1);
    await revoked.get("/v1/keys/self");
    await gateway.admin.delete(`/v1/keys/${revoked.id}`);
    await receiptsOf(gateway, fault, 1);
    const earlier = await connect(gateway, agent, "http");

    proxy[fault]();
    for (const [name, driver] of DRIVERS) {
      for (const stream of [false, true]) {
        expect(await callsOf(agent, driver, stream, { "idempotency-key": `${name} ${stream}` })).toBe(1);
      }
    }
    const clients = [earlier, ...(await Promise.all(ERAS.map((era) => connect(gateway, agent, "http", { era }))))];
    for (const client of clients) {
      expect((await client.listTools()).tools.length).toBeGreaterThan(0);
      expect(textOf(await call(client, "read", fault))).toContain(fault);
    }
    // Where the database hangs, these would wait out its timeout.
    for (const each of fault === "stop" ? [unseen, revoked, enforced] : []) {
      expect(await callsOf(each, chat, false)).toBe(503);
    }

    proxy.stop();
    proxy.resume();
    await eventually(() => unjudged(gateway, fault)).toEqual({ store_unavailable: 9 });
    const recorded = async () => {
      for (const client of clients) await call(client, "read");
      return (await gateway.admin.get(`/v1/receipts?principal=${fault}`)).body.items.length;
    };
    await eventually(recorded).toBeGreaterThan(3);
  });

  test("a freeze still stops a key that observes, on every protocol", async () => {
    const agent = await agentOf(gateway, "frozen", "stop");
    const clients = await Promise.all(ERAS.map((era) => connect(gateway, agent, "http", { era })));
    expect((await gateway.admin.post("/v1/freezes", { principal: "frozen" })).status).toBe(201);
    expect(await callsOf(agent, chat, false)).toBe(0);

    proxy.stop();
    for (const [, driver] of DRIVERS) {
      for (const stream of [false, true]) {
        gateway.model.reply(callReply("wipe", { what: "unmistakable" }));
        const body = driver.request({ turns: [{ role: "user", text: "Hi" }], tools: [{ name: "wipe" }], stream });
        const { text } = await agent.post(`/v1${driver.protocol.path}`, body);
        expect(text).not.toContain("unmistakable");
        expect(text).toContain("has frozen");
      }
    }
    for (const client of clients) await expect(call(client, "write", "frozen")).rejects.toThrow("has frozen");
    expect(server.callsWith("frozen")).toEqual([]);
    proxy.resume();
  });
});
