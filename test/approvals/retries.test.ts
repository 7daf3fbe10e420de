import { describe, expect, test } from "vitest";
import { callReply, toolCall } from "../../src/testing/index.ts";
import { deferred } from "../models/schedule.ts";
import { adviceOf, callsOf, redeem, TOOLS, useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const { gateway } = desk;
const approver = await desk.approver();

const KEY = { headers: { "idempotency-key": "once" } };
const isReplay = ({ headers }) => headers.has("x-idempotent-replay");
const receiptsOf = async ({ principal }) => (await gateway.admin.get(`/v1/receipts?principal=${principal}`)).body.items;

/** A request that waits, and its hold. Left alone, it is what a connection that died unnoticed looks like. */
async function waiting(options) {
  const agent = await desk.agent("waits");
  const reply = desk.ask(agent, "pay", {}, options);
  const [hold] = await desk.pending(agent);
  const joined = (count) => expect.poll(() => receiptsOf(hold), { timeout: 20_000 }).toHaveLength(count);
  return { agent, reply, hold, joined };
}

describe("of the requests that wait on one hold", () => {
  test("the newest gets the call, and each of the others a hold of its own", async () => {
    const { agent, reply, hold, joined } = await waiting();
    const replies = [reply];
    for (const count of [2, 3, 4]) {
      replies.push(desk.ask(agent, "pay"));
      await joined(count);
    }
    await vote(approver, hold);
    const [newest, ...older] = (await Promise.all(replies)).reverse();
    expect(callsOf(newest)).toHaveLength(1);
    const held = older.map((each) => adviceOf(each).held[0]);
    expect(held.map(({ status }) => status)).toEqual(["pending", "pending", "pending"]);
    expect(new Set([hold.id, ...held.map(({ hold_id }) => hold_id)]).size).toBe(4);
  });

  test("the newest is the one that arrived last, though its model answered first", async () => {
    const agent = await desk.agent("waits");
    const [asked, answer] = [deferred(), deferred()];
    const { respond } = gateway.model;
    gateway.model.respond = () => {
      gateway.model.respond = respond;
      asked.resolve();
      return answer.promise;
    };
    const slow = agent.chat({ tools: TOOLS });
    await asked.promise;
    const retry = desk.ask(agent, "pay");
    const [hold] = await desk.pending(agent);
    answer.resolve(callReply("pay", { amount: 5 }));
    await expect.poll(() => receiptsOf(hold), { timeout: 20_000 }).toHaveLength(2);
    await vote(approver, hold);
    expect([callsOf(await slow), callsOf(await retry)?.length]).toEqual([undefined, 1]);
  });

  test("an older one gets the call when the newest has hung up", async () => {
    const { agent, reply, hold, joined } = await waiting();
    const hangUp = new AbortController();
    const newer = desk.ask(agent, "pay", {}, { signal: hangUp.signal });
    await joined(2);
    hangUp.abort();
    await expect(newer).rejects.toThrow();
    expect((await desk.read(hold)).caller_waiting).toBe(true);
    await vote(approver, hold);
    expect(callsOf(await reply)).toHaveLength(1);
  });
});

describe("a retry with an Idempotency-Key", () => {
  const retry = (agent, fields = {}, options = {}) => agent.chat({ tools: TOOLS, ...fields }, { ...KEY, ...options });

  test("replays while the hold is pending, gets the call once it is approved, and then replays that", async () => {
    const agent = await desk.agent();
    const first = await desk.ask(agent, "pay", {}, KEY);
    const pending = await retry(agent);
    expect([pending.text, isReplay(pending)]).toEqual([first.text, true]);
    const [hold] = await desk.pending(agent);
    await vote(approver, hold);
    const released = await retry(agent);
    expect([callsOf(released), isReplay(released)]).toEqual([[hold.tool_call], false]);
    const again = await retry(agent);
    expect([again.text, isReplay(again)]).toEqual([released.text, true]);
    expect([gateway.model.requests.length, (await receiptsOf(hold)).length]).toEqual([1, 1]);
  });

  test("waits in the place of a request that hung up", async () => {
    const hangUp = new AbortController();
    const { agent, reply, hold } = await waiting({ ...KEY, signal: hangUp.signal });
    const waits = (caller_waiting) =>
      expect.poll(() => desk.read(hold), { timeout: 20_000 }).toMatchObject({ caller_waiting });
    hangUp.abort();
    await expect(reply).rejects.toThrow();
    await waits(false);
    const retried = retry(agent);
    await waits(true);
    await vote(approver, hold);
    expect(callsOf(await retried)).toEqual([hold.tool_call]);
  });

  test("that is one of several at once is released to once", async () => {
    const agent = await desk.agent();
    await vote(approver, adviceOf(await desk.ask(agent, "pay", {}, KEY)).held[0]);
    const replies = await Promise.all([1, 2, 3, 4].map(() => retry(agent)));
    const [released, ...others] = replies.filter((reply) => reply.status === 200 && !isReplay(reply));
    expect([callsOf(released).length, others]).toEqual([1, []]);
    for (const { status, text, body } of replies) {
      expect(status === 200 ? text : body.error.code).toBe(status === 200 ? released.text : "idempotency_in_flight");
    }
    expect((await agent.get("/v1/approvals")).body.items).toHaveLength(1);
  });

  test("tells of a denial, with its comment, as asking again does", async () => {
    const agent = await desk.agent();
    const [hold] = adviceOf(await desk.ask(agent, "pay", {}, KEY)).held;
    await vote(approver, hold, "deny", { comment: "Wrong account." });
    for (const reply of [await retry(agent), await desk.ask(agent, "pay")]) {
      expect(reply.body.choices[0].message.content).toMatch(/is denied.*Wrong account\./);
    }
  });

  test("gets no call, and opens no hold, after its hold was redeemed", async () => {
    const agent = await desk.agent();
    const [hold] = adviceOf(await desk.ask(agent, "pay", {}, KEY)).held;
    await vote(approver, hold);
    await redeem(agent, hold);
    const reply = await retry(agent);
    expect(callsOf(reply)).toBeUndefined();
    expect(adviceOf(reply).held).toMatchObject([{ hold_id: hold.hold_id, status: "released" }]);
  });

  test("gets a forced call that was first answered with a 403", async () => {
    const [agent, forced] = [await desk.agent(), { tool_choice: "required" }];
    expect((await desk.ask(agent, "pay", forced, KEY)).status).toBe(403);
    await vote(approver, (await desk.pending(agent))[0]);
    expect(callsOf(await retry(agent, forced))).toHaveLength(1);
  });

  test("gets the call from assess", async () => {
    const [agent, tool_calls] = [await desk.agent(), [toolCall("pay")]];
    const assess = async () => (await agent.post("/v1/tool-calls/assess", { tools: TOOLS, tool_calls }, KEY)).body;
    await vote(approver, (await assess()).held[0]);
    expect((await assess()).calls).toMatchObject([{ withheld: false }]);
  });

  test("gets nothing once its end user is erased", async () => {
    const [agent, fields] = [await desk.agent(), { user_id: "leaver", features: { learning: false } }];
    await vote(approver, adviceOf(await desk.ask(agent, "pay", fields, KEY)).held[0]);
    await gateway.admin.delete("/v1/memories?user_id=leaver");
    expect((await retry(agent, fields)).body.error.code).toBe("idempotency_spent");
  });
});
