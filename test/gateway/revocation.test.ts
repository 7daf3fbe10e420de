import { describe, expect, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { callReply, deltaChunk, toolCall } from "../../src/testing/script.ts";
import { PROFILES, TOOLS, useDesk } from "../approvals/desk.ts";
import { freshPostgres } from "../support/database.ts";
import { openGateway } from "../support/gateway.ts";
import { postgresUrl } from "../support/needs.ts";

const desk = await useDesk({ profiles: { ...PROFILES, short: { ...PROFILES.waits, wait_seconds: 2 } } });
const { admin, model } = desk.gateway;

const ARGUMENTS = '{"amount":31337}';
const EVENTS = { "content-type": "text/event-stream" };
const revoke = (agent) => admin.delete(`/v1/keys/${agent.id}`);
const agentWith = (profile) => desk.agent("enforce", { profile });
const data = (chunk) => `data: ${JSON.stringify(chunk)}\n\n`;

/** A reply with a call, which the model gives only once `meanwhile` is done. */
function lateCall(meanwhile, stream) {
  const call = toolCall("read", ARGUMENTS);
  async function* whole() {
    await meanwhile();
    yield JSON.stringify(callReply("read", ARGUMENTS).completion);
  }
  async function* streamed() {
    yield data(deltaChunk({ role: "assistant", content: "Looking." }));
    await meanwhile();
    yield data(deltaChunk({ tool_calls: [{ index: 0, ...call }] }));
    yield `${data(deltaChunk({}, "tool_calls"))}data: [DONE]\n\n`;
  }
  return stream ? { headers: EVENTS, body: streamed() } : { body: whole() };
}

function expectRefused({ status, text }, stream = false) {
  expect(text).not.toContain("31337");
  expect(status).toBe(stream ? 200 : 401);
  const last = stream ? text.trim().split("data: ").at(-1) : text;
  expect(JSON.parse(last).error.code).toBe("invalid_api_key");
}

describe.each([false, true])("a key revoked while the model answers (stream: %s)", (stream) => {
  test.each(["enforce", "hold", "annotate", "waits", undefined])(
    "gets no call, with the profile %s",
    async (profile) => {
      const agent = await agentWith(profile);
      const { principal } = (await agent.get("/v1/keys/self")).body;
      model.reply(lateCall(() => revoke(agent), stream));
      expectRefused(await agent.chat({ tools: TOOLS, stream }), stream);
      expect((await admin.get(`/v1/receipts?principal=${principal}`)).body.items).toEqual([]);
    },
  );
});

test("a key revoked while its request waits is not shown the held call", async () => {
  const agent = await agentWith("short");
  const reply = desk.ask(agent, toolCall("pay", ARGUMENTS));
  await desk.pending(agent);
  await revoke(agent);
  expectRefused(await reply);
});

test("a key revoked while it waits to read a hold is not shown it", async () => {
  const { agent, hold } = await desk.hold(toolCall("pay", ARGUMENTS));
  const reply = agent.get(`/v1/approvals/${hold.hold_id}?wait=2`);
  await desk.read(hold);
  await revoke(agent);
  expectRefused(await reply);
});

test.each([
  ["an assessment", false],
  ["a replay", true],
])("a key revoked while its body is on the way does not get %s", async (_what, replays) => {
  const agent = await agentWith("enforce");
  const [path, headers] = ["/v1/tool-calls/assess", { "idempotency-key": "k" }];
  const text = JSON.stringify({ tools: TOOLS, tool_calls: [toolCall("read", ARGUMENTS)] });
  if (replays) expect((await agent.post(path, text, { headers })).status).toBe(200);
  async function* body() {
    yield Buffer.from(text.slice(0, 10));
    await admin.get("/v1/keys");
    await revoke(agent);
    yield Buffer.from(text.slice(10));
  }
  const sent = { ...headers, authorization: `Bearer ${agent.key}`, "content-type": "application/json" };
  const response = await fetch(desk.gateway.url + path, {
    method: "POST",
    headers: sent,
    body: body(),
    duplex: "half",
  });
  expectRefused({ status: response.status, text: await response.text() });
});

test.skipIf(!postgresUrl())(
  "with no Redis, another replica stops a completion once it knows the key is revoked",
  async () => {
    const store = await freshPostgres();
    const settings = { database_url: store.url, admin_key: admin.key, profiles: PROFILES };
    const [a, b] = [await openGateway(settings, model), await openGateway(settings, model)];
    try {
      const atA = await a.admin.newKey({ principal: "roaming", roles: ["agent"] });
      const atB = new Client(b, atA.key, atA.id);
      const revoked = async () => {
        await a.admin.delete(`/v1/keys/${atA.id}`);
        await expect.poll(async () => (await atB.get("/v1/keys/self")).status, { timeout: 10_000 }).toBe(401);
      };
      model.reply(lateCall(revoked, false));
      expectRefused(await atB.chat({ tools: TOOLS }));
    } finally {
      await Promise.all([a.close(), b.close()]);
      await store.remove();
    }
  },
);
