import { expect, test } from "vitest";
import { deltaChunk, textReply } from "../../src/testing/index.ts";
import { adviceOf, callsOf, useDesk, vote } from "../approvals/desk.ts";

const desk = await useDesk({ limits: { in_flight_mb: 16 } });
const { model } = desk.gateway;
const words = (bytes) => "word ".repeat(bytes / 5);

test.each([
  ["whole", false, textReply(words(1_500_000))],
  ["streamed", true, { events: [deltaChunk({ content: words(3_000_000) }), deltaChunk({}, "stop"), "[DONE]"] }],
  ["of many small values", false, { body: `{"choices":[],"extra":[${"{},".repeat(170_000)}{}]}` }],
])("a reply that is %s is refused while the heap has no room for it", async (_name, stream, reply) => {
  const [other, agent] = [await desk.agent(), await desk.agent()];
  const hangUp = new AbortController();
  const asked = model.requests.length;
  model.reply({ end: "hang" });
  const holding = other.chat({ messages: [{ role: "user", content: words(1_500_000) }] }, hangUp).catch(() => {});
  await expect.poll(() => model.requests.length, { timeout: 30_000 }).toBe(asked + 1);
  model.reply(reply);
  expect((await agent.chat({ stream })).text).toContain('"code":"overloaded"');
  hangUp.abort();
  await Promise.all([holding, model.requests[asked].finished]);
  model.reply(reply);
  expect((await agent.chat({ stream })).text).not.toContain('"code":"overloaded"');
});

test("waiting requests leave their key room, and one past their own share is answered as pending", async () => {
  const agent = await desk.agent("waits");
  const long = (at) => ({ messages: [{ role: "user", content: `${at} ${words(1_000_000)}` }] });
  const waiting = [];
  for (let at = 0; at < 4; at++) {
    waiting.push(desk.ask(agent, "pay", long(at)));
    await desk.pending(agent, at + 1);
  }
  expect(adviceOf(await desk.ask(agent, "pay", long(4))).held).toMatchObject([{ status: "pending" }]);
  expect(callsOf(await desk.ask(agent, "read", long(5)))).toHaveLength(1);
  const approver = await desk.approver();
  for (const hold of await desk.pending(agent, 5)) await vote(approver, hold);
  for (const reply of await Promise.all(waiting)) expect(callsOf(reply)).toHaveLength(1);
});

test("a page of long memories ends early, and its cursor leads to the rest", async () => {
  const agent = await desk.agent();
  await agent.post("/v1/memories/batch", { memories: Array(40).fill({ content: words(32_000) }) });
  const first = (await agent.get("/v1/memories?limit=1000")).body;
  const rest = (await agent.get(`/v1/memories?limit=1000&cursor=${first.next_cursor}`)).body;
  expect([first.items.length, rest.items.length, rest.next_cursor]).toEqual([33, 7, null]);
});

test("a long stored reply is replayed whole", async () => {
  const agent = await desk.agent();
  const options = { headers: { "idempotency-key": "long" } };
  model.reply(words(200_000));
  const [first, again] = [await agent.chat({}, options), await agent.chat({}, options)];
  expect([again.headers.get("x-idempotent-replay"), again.text === first.text]).toEqual(["true", true]);
});

test("a reply with too many values for any heap is a 502, but commas in a string are no values", async () => {
  const agent = await desk.agent();
  model.reply({ body: `{"choices":[${"0,".repeat(4_100_000)}0]}` });
  expect((await agent.chat()).body.error).toMatchObject({ message: expect.stringContaining("JSON values") });
  model.reply(`"${",".repeat(4_100_000)}`);
  expect((await agent.chat()).status).toBe(200);
});
