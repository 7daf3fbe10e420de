import { expect, onTestFinished, test, vi } from "vitest";
import { HoldReader } from "../../src/approvals/reader.ts";
import { adviceOf, callsOf, redeem, useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const { gateway } = desk;
const approver = await desk.approver();

async function waiting(calls, fields, options) {
  const agent = await desk.agent("waits");
  const reply = desk.ask(agent, calls, fields, options);
  return { agent, reply, holds: await desk.pending(agent, [calls].flat().length) };
}

test("the reply carries the calls once all are approved", async () => {
  const { reply, holds } = await waiting(["read", "pay"]);
  expect(holds.map(({ caller_waiting }) => caller_waiting)).toEqual([true, true]);
  for (const hold of holds) await vote(approver, hold);
  expect(callsOf(await reply).map((call) => call.function.name)).toEqual(["read", "pay"]);
  expect((await reply).body.choices[0].finish_reason).toBe("tool_calls");
  expect(adviceOf(await reply).held).toEqual([]);
  for (const hold of holds) expect((await desk.read(hold)).status).toBe("released");
});

test("one denial ends the wait, and releases none", async () => {
  const { reply, holds } = await waiting(["read", "pay"]);
  await vote(approver, holds[0]);
  await vote(approver, holds[1], "deny");
  expect(callsOf(await reply)).toBeUndefined();
  expect(adviceOf(await reply).held.map(({ status }) => status)).toEqual(["blocked", "denied"]);
});

test("when one is blocked at release, none is released", async () => {
  const { reply, holds } = await waiting(["gift", "pay"]);
  await desk.underRules("tightened", async () => {
    for (const hold of holds) await vote(approver, hold);
    expect(adviceOf(await reply).held.map(({ status }) => status)).toEqual(["blocked", "blocked"]);
  });
  expect(callsOf(await reply)).toBeUndefined();
  const [, gift, pay] = (await reply).body.choices[0].message.content.split("\n");
  expect(gift).toMatch(/Reason: "the model made it together with 'pay', which is blocked"\.$/);
  expect(pay).toMatch(/Reason: "payments are frozen"\.$/);
});

test("when release finds stricter terms, the request waits for the further vote", async () => {
  const { reply, holds } = await waiting("wire");
  await desk.underRules("tightened", async () => {
    await vote(approver, holds[0]);
    await expect.poll(() => desk.read(holds[0]), { timeout: 20_000 }).toMatchObject({ terms: [{ quorum: 2 }] });
    await vote(await desk.approver(), holds[0]);
    expect(callsOf(await reply)).toHaveLength(1);
  });
});

test("out of time, it is an ordinary held reply", async () => {
  const reply = await desk.ask(await desk.agent("brief"), "pay");
  const [hold] = adviceOf(reply).held;
  expect(reply.body.choices[0]).toMatchObject({
    finish_reason: "stop",
    message: { content: expect.stringContaining(hold.hold_id) },
  });
  expect(await desk.read(hold)).toMatchObject({ status: "pending", caller_waiting: false });
});

test("a blocked call is answered without waiting", async () => {
  expect(adviceOf(await desk.ask(await desk.agent("waits"), "wipe")).held[0].status).toBe("blocked");
});

test("a caller that hung up spends no approval", async () => {
  const hangUp = new AbortController();
  const { agent, reply, holds } = await waiting("pay", {}, { signal: hangUp.signal });
  hangUp.abort();
  await expect(reply).rejects.toThrow();
  await expect.poll(() => desk.read(holds[0]), { timeout: 20_000 }).toMatchObject({ caller_waiting: false });
  await vote(approver, holds[0]);
  expect((await redeem(agent, holds[0])).status).toBe(200);
});

test("a caller whose key was revoked while it waited gets no call", async () => {
  const { agent, reply, holds } = await waiting("pay");
  await gateway.admin.delete(`/v1/keys/${agent.id}`);
  await vote(approver, holds[0]);
  expect((await reply).status).toBe(401);
  expect(await desk.read(holds[0])).toMatchObject({ status: "approved", caller_waiting: false });
});

test("a retry with its idempotency key waits in its place, and the key then replays the released reply", async () => {
  const options = { headers: { "idempotency-key": "waits" } };
  const { agent, reply, holds } = await waiting("pay", {}, options);
  const waits = vi.spyOn(HoldReader.prototype, "decided");
  onTestFinished(() => waits.mockRestore());
  const retry = desk.ask(agent, "pay", {}, options);
  await expect.poll(() => waits.mock.calls.length, { timeout: 20_000 }).toBeGreaterThan(0);
  await vote(approver, holds[0]);
  expect(callsOf(await retry)).toHaveLength(1);
  expect((await reply).body.error.code).toBe("idempotency_in_flight");
  expect((await desk.ask(agent, "pay", {}, options)).text).toBe((await retry).text);
  expect((await agent.get("/v1/approvals")).body.items).toHaveLength(1);
});

test("reading a hold with wait answers at its decision", async () => {
  const { agent, hold } = await desk.hold();
  const read = agent.get(`/v1/approvals/${hold.hold_id}?wait=50`);
  expect((await agent.get(`/v1/approvals/${hold.hold_id}?wait=0.05`)).body.status).toBe("pending");
  await vote(approver, hold);
  expect((await read).body.status).toBe("approved");
});

test("a shutdown answers a waiting request with its held reply", async () => {
  const { reply } = await waiting("pay");
  await gateway.restart();
  expect(adviceOf(await reply).held[0].status).toBe("pending");
});
