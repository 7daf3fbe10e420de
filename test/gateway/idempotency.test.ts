import { randomUUID } from "node:crypto";
import OpenAI from "openai";
import { beforeEach, describe, expect, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { callsReply, deltaChunk, errorReply } from "../../src/testing/script.ts";
import { freshPostgres } from "../support/database.ts";
import { openGateway, useGateway } from "../support/gateway.ts";
import { postgresUrl } from "../support/needs.ts";
import { governed, inspect } from "../support/services.ts";

const gateway = await useGateway();
const { admin, agent, model } = gateway;

let keyed: { headers: Record<string, string> };
beforeEach(() => {
  keyed = { headers: { "idempotency-key": randomUUID() } };
});

const outcome = ({ status, body }) => [status, body.error?.code];
const receiptCount = async () => (await admin.get("/v1/receipts?limit=1000")).body.items.length;
const calling = () => callsReply(inspect());

/** Has the model keep its next reply until `answer` is called. */
function stall(stalling = model) {
  let answer: () => void;
  const asked = new Promise((arrived) => {
    stalling.reply(
      () =>
        new Promise((resolve) => {
          answer = () => resolve(calling());
          arrived();
        }),
    );
  });
  return { asked, answer: () => answer() };
}

test("a completed reply is replayed with the same receipts, and the model is asked once", async () => {
  model.reply(calling());
  const first = await agent.chat(governed(), keyed);
  const receipts = await receiptCount();
  const again = await agent.chat(governed(), keyed);
  expect([again.status, again.text]).toEqual([200, first.text]);
  expect([first, again].map(({ headers }) => headers.get("x-idempotent-replay"))).toEqual([null, "true"]);
  expect([model.requests.length, await receiptCount()]).toEqual([1, receipts]);
});

test("a body is the same whatever its key order and spacing, and another is a 422", async () => {
  const send = (body) => agent.post("/v1/chat/completions", body, keyed);
  const first = await send('{"model":"scripted","messages":[],"seed":9007199254740992}');
  expect((await send('{ "seed": 9007199254740992, "messages": [], "model": "scripted" }')).text).toBe(first.text);
  const other = await send('{"model":"scripted","messages":[],"seed":9007199254740993}');
  expect([...outcome(other), model.requests.length]).toEqual([422, "idempotency_mismatch", 1]);
});

test("a key is scoped to the API key and the path", async () => {
  const sibling = await admin.newKey({ principal: "agent", roles: ["agent"] });
  const assess = () =>
    agent.post("/v1/tool-calls/assess", { tools: [], tool_calls: [inspect("{}", { id: "c" })] }, keyed);
  const answers = [await agent.chat({}, keyed), await sibling.chat({}, keyed), await assess(), await assess()];
  expect(answers.map(({ headers }) => headers.get("x-idempotent-replay"))).toEqual([null, null, null, "true"]);
});

test("a key in flight is a 409 that may be retried", async () => {
  const { asked, answer } = stall();
  const first = agent.chat(governed(), keyed);
  await asked;
  const second = await agent.chat(governed(), keyed);
  expect([...outcome(second), second.headers.get("x-should-retry")]).toEqual([409, "idempotency_in_flight", null]);
  answer();
  const { text } = await first;
  expect((await agent.chat(governed(), keyed)).text).toBe(text);
});

test("of many requests at once with one key, one runs", async () => {
  const before = await receiptCount();
  model.reply(calling());
  const answers = await Promise.all(Array.from({ length: 30 }, () => agent.chat(governed(), keyed)));
  const served = answers.filter(({ status }) => status !== 409);
  expect(new Set(served.map(({ text }) => text)).size).toBe(1);
  expect([served[0].status, model.requests.length, await receiptCount()]).toEqual([200, 1, before + 1]);
});

test("a stream is never replayed", async () => {
  expect((await agent.chat({ stream: true }, keyed)).text).toContain("[DONE]");
  const again = await agent.chat({ stream: true }, keyed);
  expect([...outcome(again), again.headers.get("x-should-retry")]).toEqual([409, "idempotency_spent", "false"]);
  expect(model.requests).toHaveLength(1);
});

test.each([
  ["an upstream's failure", errorReply(500, "Oops"), 502],
  ["an error inside a 200", { body: { error: { code: 503, message: "busy" } } }, 502],
  ["a rate limit", errorReply(429, "Slow down"), 429],
])("a key is free after %s", async (_name, reply, status) => {
  model.reply(reply, calling());
  expect((await agent.chat(governed(), keyed)).status).toBe(status);
  const retry = await agent.chat(governed(), keyed);
  expect([retry.status, retry.headers.get("x-idempotent-replay")]).toEqual([200, null]);
});

test("a key is free after its caller hung up", async () => {
  const { asked } = stall();
  const hangUp = new AbortController();
  const first = agent.chat(governed(), { ...keyed, signal: hangUp.signal }).catch(() => "gone");
  await asked;
  hangUp.abort();
  expect([await first, await model.requests[0].finished]).toEqual(["gone", false]);
  expect((await agent.chat(governed(), keyed)).status).toBe(200);
});

describe.skipIf(!postgresUrl())("two replicas", () => {
  test("run a key once between them, and replay each other's reply", async () => {
    const store = await freshPostgres();
    const settings = { database_url: store.url, admin_key: "cs_shared" };
    const replicas = [await openGateway(settings, model), await openGateway(settings, model)];
    try {
      const [one, other] = replicas.map((replica) => new Client(replica, replicas[0].agent.key));
      const { asked, answer } = stall();
      const racing = [one, other, one, other].map((client) => client.chat(governed(), keyed));
      await asked;
      expect(outcome(await other.chat(governed(), keyed))).toEqual([409, "idempotency_in_flight"]);
      answer();
      const { text } = (await Promise.all(racing)).find(({ status }) => status === 200);
      for (const client of [one, other]) expect((await client.chat(governed(), keyed)).text).toBe(text);
      expect(model.requests).toHaveLength(1);
      expect((await replicas[1].admin.get("/v1/receipts")).body.items).toHaveLength(1);
    } finally {
      for (const replica of replicas) await replica.close();
      await store.remove();
    }
  });
});

describe("after a restart with a short deadline", () => {
  test("a reply from before it is still replayed", async () => {
    const { text } = await agent.chat({}, keyed);
    await gateway.restart({ limits: { completion_seconds: 1 } });
    expect((await agent.chat({}, keyed)).text).toBe(text);
  });

  test("a deadline before headers is a 504, and the caller's own retry has its effects once", async () => {
    const before = await receiptCount();
    const statuses = [];
    const watching = async (...request) => {
      const response = await fetch(...request);
      statuses.push(response.status);
      return response;
    };
    const openai = new OpenAI({ ...agent.connection, maxRetries: 1, fetch: watching });
    const late = stall();
    model.reply(calling());
    const request = { model: "scripted", messages: [], ...governed() };
    await expect(openai.chat.completions.create(request, keyed)).rejects.toMatchObject({ status: 504 });
    const completion = await openai.chat.completions.create(request, keyed);
    late.answer();
    expect(await openai.chat.completions.create(request, keyed)).toEqual(completion);
    expect([statuses, await receiptCount()]).toEqual([[504, 200, 200], before + 1]);
    expect((await gateway.admin.get("/metrics")).text).toContain('upstream="default",code="deadline_exceeded"}');
  });

  test("a deadline after a stream has started is an error event, and its key stays spent", async () => {
    model.reply({ events: [deltaChunk({ content: "Par" })], end: "hang" });
    const request = { model: "scripted", messages: [], stream: true };
    const create = () => new OpenAI(agent.connection).chat.completions.create(request, keyed);
    const chunks = (await create())[Symbol.asyncIterator]();
    expect((await chunks.next()).value.choices[0].delta.content).toBe("Par");
    await expect(chunks.next()).rejects.toMatchObject({ code: "deadline_exceeded" });
    await expect(create()).rejects.toMatchObject({ status: 409 });
  });
});
