import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { callReply, messageReply, toolCall } from "../../src/testing/script.ts";
import { chatDriver } from "../protocols/chat/driver.ts";
import { messagesDriver } from "../protocols/messages/driver.ts";
import { responsesDriver } from "../protocols/responses/driver.ts";
import { runCommand } from "../support/command.ts";
import { adviceOf, callsOf, PROFILES, redeem, TOOLS, useDesk, vote } from "./desk.ts";
import { verifiedLedger } from "./ledger.ts";

const desk = await useDesk();
await desk.useRules("votes");
const { admin, model } = desk.gateway;
const [ann, bo] = [await desk.approver(), await desk.approver()];

const SESSION = { session_id: "s" };
const wire = (amount, to = "acme", name = "wire") => toolCall(name, { amount, to });
const reuse = (voter, hold) => vote(voter, hold, "approve", { reuse: true });
const listed = async (agent) => (await agent.get("/v1/standing-approvals")).body.items;
const revoke = (voter, { hold_id }) => voter.delete(`/v1/standing-approvals/${hold_id}`);
const leaves = async (agent, call, fields = SESSION) => callsOf(await desk.ask(agent, call, fields)) !== undefined;

async function standing({ profile = "enforce", voter = ann, call = wire(1) } = {}) {
  const held = await desk.hold(call, SESSION, profile);
  expect((await reuse(voter, held.hold)).body.standing_until).not.toBeNull();
  return held;
}

test.each([chatDriver, responsesDriver, messagesDriver])("$protocol.name reuses an approval", async (driver) => {
  const agent = await desk.agent();
  async function ask(amount, stream) {
    model.reply(callReply("wire", { amount, to: "acme" }));
    const tools = [{ name: "wire", parameters: { type: "object" } }];
    const body = driver.request({ turns: [{ role: "user", text: `Send ${amount}` }], tools, stream });
    const reply = await agent.post(`/v1${driver.protocol.path}`, body, { headers: { "x-session-id": "s" } });
    return driver.read(reply.text, stream);
  }
  const [hold] = (await ask(1, false)).advice.held;
  await reuse(ann, hold);
  for (const stream of [false, true]) {
    const { calls, advice } = await ask(2, stream);
    expect(calls).toEqual([{ name: "wire", arguments: '{"amount":2,"to":"acme"}' }]);
    expect((await admin.get(`/v1/receipts/${advice.calls[0].receipt_id}`)).body.reuse_of).toBe(hold.hold_id);
  }
});

test("it covers nothing that differs in caller, session, tool, key, terms or reasons", async () => {
  const { agent } = await standing();
  const others = {
    principal: await leaves(await desk.agent(), wire(2)),
    session: await leaves(agent, wire(2), { session_id: "t" }),
    "no session": await leaves(agent, wire(2), {}),
    "end user": await leaves(agent, wire(2), { ...SESSION, user: "cy" }),
    metadata: await leaves(agent, wire(2), { ...SESSION, metadata: { customer: 2 } }),
    tool: await leaves(agent, wire(2, "acme", "gift")),
    key: await leaves(agent, wire(2, "evil")),
    reason: await leaves(agent, wire(500)),
    block: await leaves(agent, wire(5000)),
  };
  expect(Object.keys(others).filter((what) => others[what])).toEqual([]);
  model.reply(messageReply({ tool_calls: [wire(2)] }, { finish_reason: "puzzled" }));
  expect(callsOf(await agent.chat({ tools: TOOLS, ...SESSION }))).toBeUndefined();
  expect(await leaves(agent, wire(2))).toBe(true);
});

test.each([
  ["its request sent no session", wire(1), {}],
  ["not every term has reuse with a key", toolCall("wire", { amount: 1 }), SESSION],
  ["not every term has reuse with a key", toolCall("pay", { amount: 1 }), SESSION],
])("a vote for reuse is refused where %s", async (why, call, fields) => {
  const { hold } = await desk.hold(call, fields);
  const { status, body } = await reuse(ann, hold);
  expect([status, body.error.message]).toEqual([403, expect.stringContaining(why)]);
  expect(await desk.read(hold)).toMatchObject({ status: "pending", reuse_seconds: null });
});

test("every counted vote must be for reuse", async () => {
  const trade = (amount) => wire(amount, "acme", "trade");
  const { agent, hold } = await desk.hold(trade(1), SESSION);
  await reuse(ann, hold);
  expect(await leaves(agent, trade(2))).toBe(false);
  await vote(bo, hold);
  expect(await leaves(agent, trade(3))).toBe(false);
  await reuse(bo, hold);
  expect(await leaves(agent, trade(4))).toBe(true);
});

test("it outlasts its own call, and covers calls that come at once", async () => {
  const { agent, hold } = await standing();
  expect(await leaves(agent, wire(1))).toBe(true);
  expect((await desk.read(hold)).status).toBe("released");
  expect(await Promise.all([1, 1, 1].map((amount) => leaves(agent, wire(amount))))).toEqual([true, true, true]);
  expect(await listed(agent)).toMatchObject([{ id: hold.hold_id, name: "wire", session_id: "s" }]);
  expect(await listed(await desk.agent())).toEqual([]);
});

test.each([
  ["it is revoked", ({ hold }) => revoke(bo, hold)],
  ["its call is denied", ({ hold }) => vote(bo, hold, "deny")],
  ["its voter takes the reuse back", ({ hold, voter }) => vote(voter, hold)],
  ["its voter's key is revoked", ({ voter }) => admin.delete(`/v1/keys/${voter.id}`)],
])("once %s, it releases nothing, not even a call that it had covered", async (_how, end) => {
  const voter = await desk.approver();
  const { agent, hold } = await standing({ profile: "hold", voter });
  const ask = async (amount) => adviceOf(await desk.ask(agent, wire(amount), SESSION)).held[0];
  const [redeemed, kept] = [await ask(2), await ask(3)];
  const { grant } = (await redeem(agent, redeemed)).body;
  expect(decodeJwt(grant).approvers).toEqual([(await desk.read(hold)).votes[0].principal]);
  await end({ hold, voter });
  expect([(await redeem(agent, kept)).status, (await ask(4)).status, await listed(agent)]).toEqual([
    409,
    "pending",
    [],
  ]);
  expect(await desk.read(kept)).toMatchObject({ status: "pending", reuse_of: null, votes_needed: [1] });
});

test("it ends after its seconds", async () => {
  await desk.useRules("terms");
  try {
    const fields = { ...SESSION, metadata: { terms: [{ quorum: 1, reuse: { key: "k", seconds: 0.05 } }] } };
    const { agent, hold } = await desk.hold(wire(1), fields);
    expect((await reuse(ann, hold)).body.standing_until).not.toBeNull();
    await expect.poll(() => listed(agent)).toEqual([]);
    expect(await leaves(agent, wire(2), fields)).toBe(false);
  } finally {
    await desk.useRules("votes");
  }
});

test("a denial stands over it", async () => {
  const { agent, hold } = await desk.hold(wire(1), SESSION);
  await vote(bo, adviceOf(await desk.ask(agent, wire(2), SESSION)).held[0], "deny");
  await reuse(ann, hold);
  expect([await leaves(agent, wire(2)), await leaves(agent, wire(3))]).toEqual([false, true]);
});

test("covered calls leave with an allowed one, and wait for any other", async () => {
  const { agent } = await standing();
  const read = toolCall("read", {});
  expect(callsOf(await desk.ask(agent, [wire(2), read, wire(3)], SESSION))).toHaveLength(3);
  const mixed = [wire(2), read, wire(3, "evil")];
  const { held } = adviceOf(await desk.ask(agent, mixed, SESSION));
  expect(held.map(({ status }) => status)).toEqual(["approved", "pending", "pending"]);
  expect((await redeem(agent, held[0])).status).toBe(409);
  for (const hold of held.slice(1)) await vote(ann, hold);
  expect(callsOf(await desk.ask(agent, mixed, SESSION))).toHaveLength(3);
});

test("covered calls are charged to their budget, and stop at it", async () => {
  const gift = (amount) => wire(amount, "acme", "gift");
  const { agent } = await standing({ call: gift(1) });
  const left = [];
  for (const amount of [4, 5, 2]) left.push(await leaves(agent, gift(amount)));
  expect(left).toEqual([true, true, false]);
});

test("the command approves for reuse, lists and revokes, and the ledger has it all", async () => {
  const { agent, hold } = await desk.hold(wire(1), SESSION);
  const id = hold.hold_id;
  const run = (...args) => runCommand(desk.gateway, ann, "approvals", ...args);
  expect((await run("approve", id, "--reuse")).stdout).toMatch(/with the key "acme", for 10m.*covers later calls/s);
  expect(await leaves(agent, wire(2))).toBe(true);
  expect((await run("standing")).stdout).toMatch(new RegExp(`${id} +wire +"acme"`));
  expect((await revoke(agent, hold)).status).toBe(403);
  expect((await run("revoke", id)).code).toBe(0);
  expect([(await revoke(admin, hold)).status, (await desk.read(hold)).status]).toEqual([404, "approved"]);
  expect((await verifiedLedger(admin)).slice(-4)).toMatchObject([
    { kind: "vote", hold_id: id, reuse: true },
    { kind: "receipt", reuse_of: id },
    { kind: "release", reuse_of: id, status: "released" },
    { kind: "revocation", standing_id: id },
  ]);
});

test("the guard's reason for a value that it cut short covers no other value that begins alike", async () => {
  const guard = { bindings: { wire: { effect: "write", targets: ["link"] } } };
  await desk.gateway.restart({ profiles: { ...PROFILES, guard } });
  for (const [path, isCovered] of [
    ["short", true],
    ["long".repeat(30), false],
  ]) {
    const call = (end, amount = 2) =>
      toolCall("wire", { amount, to: "acme", link: `https://example.org/${path}?q=${end}` });
    const { agent } = await standing({ profile: "guard", call: call("harmless", 1) });
    expect([await leaves(agent, call("harmless")), await leaves(agent, call("private"))]).toEqual([isCovered, false]);
  }
});

test("retention keeps a standing approval and an edited hold for as long as they are of use", async () => {
  const { agent, hold } = await standing();
  await redeem(agent, hold);
  const edited = await desk.hold("pay");
  await vote(ann, edited.hold, "approve", { arguments: "{}" });
  const { hold: denied } = await desk.hold("pay");
  await vote(ann, denied, "deny");
  await desk.gateway.restart({ retention: { hold_days: 1e-9 } });
  await expect.poll(async () => (await desk.read(denied)).error?.code, { timeout: 15_000 }).toBe("not_found");
  expect([await leaves(agent, wire(2)), (await redeem(edited.agent, edited.hold)).status]).toEqual([true, 200]);
});
