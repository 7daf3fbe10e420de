import { decodeJwt, decodeProtectedHeader } from "jose";
import { afterAll, describe, expect, test, vi } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { verifyGrant } from "../../src/index.ts";
import { Clock } from "../../src/store/clock.ts";
import { visitStore } from "../../src/store/database.ts";
import { messageReply, toolCall } from "../../src/testing/index.ts";
import { adviceOf, PROFILES, redeem, TOOLS, useDesk, vote } from "./desk.ts";

// The time in ids never goes back, so later files need modules that have not seen this one's clock.
afterAll(() => void vi.resetModules());

const desk = await useDesk();
const { gateway } = desk;
const refusal = ({ status, body }) => [status, body.error?.code];
const keyed = (key) => ({ headers: { "idempotency-key": key } });

test("the message has the stored call byte for byte, with the provider's reasoning and signature", async () => {
  const extra_content = { google: { thought_signature: "c2ln" } };
  const call = toolCall("pay", '{ "amount" : 5.0, "note": "\\u00e9" }', { extra_content });
  const message = { role: "assistant", content: null, reasoning_content: "it is due", tool_calls: [call] };
  gateway.model.reply(messageReply(message));
  const agent = await desk.agent();
  const [hold] = adviceOf(await agent.chat({ tools: TOOLS })).held;
  await vote(await desk.approver(), hold);
  expect((await redeem(agent, hold)).body.message).toEqual(message);
  expect(gateway.model.requests).toHaveLength(1);
});

test("a request's conversation is kept until the last of its holds has finished, and no longer", async () => {
  const agent = await desk.agent();
  const messages = ["only-in-the-case", "Pay both"].map((content) => ({ role: "user", content }));
  const [first, second] = adviceOf(await desk.ask(agent, ["pay", toolCall("pay", { amount: 6 })], { messages })).held;
  const isKept = async () => {
    const { database_url: url, data_dir: dataDir } = gateway.settings;
    const find = (tx) => tx.query("select from cases where body like '%only-in-the-case%'");
    let found = 0;
    await gateway.restart({}, async () => {
      found = (await visitStore({ url, dataDir, log: createLog("silent") }, find)).rowCount;
    });
    return found > 0;
  };
  const approver = await desk.approver();
  for (const hold of [first, second]) await vote(approver, hold);
  await redeem(agent, first);
  expect(await isKept()).toBe(true);
  expect((await redeem(agent, second)).status).toBe(200);
  expect(await isKept()).toBe(false);
});

test("100 redemptions at once release once", async () => {
  const { agent, hold } = await desk.approved();
  const statuses = (await Promise.all(Array.from({ length: 100 }, () => redeem(agent, hold)))).map(
    ({ status }) => status,
  );
  expect(statuses.toSorted()).toEqual([200, ...Array(99).fill(409)]);
});

test("a retry with the same idempotency key gets the same answer, and any other attempt a 409", async () => {
  const { agent, hold } = await desk.approved();
  const first = await redeem(agent, hold, keyed("one"));
  const again = await redeem(agent, hold, keyed("one"));
  expect([again.text, again.headers.get("x-idempotent-replay")]).toEqual([first.text, "true"]);
  expect(refusal(await redeem(agent, hold, keyed("two")))).toEqual([409, "invalid_state"]);
});

test("a grant stops replaying after five minutes", async () => {
  const { agent, hold } = await desk.approved();
  const earlier = vi.spyOn(Clock.prototype, "now").mockReturnValue(new Date(Date.now() - 301_000));
  const first = await redeem(agent, hold, keyed("old")).finally(() => earlier.mockRestore());
  expect(first.status).toBe(200);
  expect(refusal(await redeem(agent, hold, keyed("old")))).toEqual([409, "idempotency_spent"]);
});

test("only the requesting principal redeems, with any of its keys", async () => {
  const { hold, approver } = await desk.approved();
  const { principal } = await desk.read(hold);
  expect((await redeem(await desk.agent(), hold)).status).toBe(404);
  expect((await redeem(await desk.agent("enforce", { principal, tenant: "other" }), hold)).status).toBe(404);
  expect((await redeem(approver, hold)).status).toBe(403);
  expect((await redeem(await desk.agent("enforce", { principal }), hold)).status).toBe(200);
});

test("an approved hold that has expired releases nothing", async () => {
  const approver = await desk.approver();
  const { agent, hold } = await desk.hold("pay", { metadata: { terms: [{ quorum: 1, ttl_seconds: 3 }] } });
  await vote(approver, hold);
  await expect.poll(() => desk.read(hold), { timeout: 20_000 }).toMatchObject({ status: "expired" });
  expect(refusal(await redeem(agent, hold))).toEqual([409, "invalid_state"]);
});

describe("release judges again", () => {
  const redeemTightened = ({ agent, hold }) => desk.underRules("tightened", () => redeem(agent, hold));

  test("a new BLOCK wins, for good", async () => {
    const held = await desk.approved("pay");
    const reply = await redeemTightened(held);
    expect(refusal(reply)).toEqual([409, "invalid_state"]);
    expect(reply.body.error.message).toContain("payments are frozen");
    expect(await desk.read(held.hold)).toMatchObject({ status: "blocked", verdict: "BLOCK" });
    expect((await redeem(held.agent, held.hold)).status).toBe(409);
  });

  test("new rules see the original conversation", async () => {
    const said = (content) => ({ messages: [{ role: "user", content }] });
    expect((await redeemTightened(await desk.approved("gift", said("never mind")))).status).toBe(409);
    expect((await redeemTightened(await desk.approved("gift", said("go on")))).status).toBe(200);
  });

  test("new rules see the calls that were made beside it", async () => {
    const approved = await desk.approved(["gift", toolCall("trade", { amount: 6 })]);
    await vote(approved.approver, (await desk.pending(approved.agent))[0]);
    const reply = await redeemTightened(approved);
    expect(reply.body.error.message).toContain("no gift beside a trade");
  });

  test("stricter terms make it pending again, with its old expiry", async () => {
    const held = await desk.approved("wire");
    expect(refusal(await redeemTightened(held))).toEqual([409, "invalid_state"]);
    const hold = await desk.read(held.hold);
    expect(hold).toMatchObject({ status: "pending", votes_needed: [1], expires_at: held.hold.expires_at });
    await vote(await desk.approver(), hold);
    expect((await redeemTightened(held)).status).toBe(200);
  });

  test("an error releases nothing until the rules work again", async () => {
    const held = await desk.approved("trade");
    expect(refusal(await redeemTightened(held))).toEqual([503, "judgement_failed"]);
    expect((await redeem(held.agent, held.hold)).status).toBe(200);
  });

  test("a vote from a key that was since revoked does not count", async () => {
    const { agent, hold, approver } = await desk.approved();
    await gateway.admin.delete(`/v1/keys/${approver.id}`);
    expect(refusal(await redeem(agent, hold))).toEqual([409, "invalid_state"]);
    expect(await desk.read(hold)).toMatchObject({ status: "pending", votes: [{ revoked: true }] });
  });
});

test("a call takes outcomes under its receipt id once it is released", async () => {
  const { agent, hold } = await desk.approved();
  const reporter = await gateway.admin.newKey({ principal: "reporter", roles: ["reporter"] });
  const report = () => reporter.post(`/v1/learning/decisions/${hold.receipt_id}/outcomes`, { success: true });
  expect((await report()).status).toBe(409);
  await redeem(agent, hold);
  expect((await report()).body).toMatchObject({ decision_id: hold.receipt_id, success: true });
});

describe("the grant", async () => {
  const { agent, hold } = await desk.approved();
  const { grant, message } = (await redeem(agent, hold)).body;
  const jwks = (await agent.get("/.well-known/jwks.json")).body;
  const { jws: receipt } = (await gateway.admin.get(`/v1/receipts/${hold.receipt_id}`)).body;
  const call = message.tool_calls[0].function;
  const expected = { jwks, tenant: "default", call, consume: () => true };

  test("names the hold, tenant, call and approvers, for five minutes", async () => {
    const claims = decodeJwt(grant);
    const approvers = (await desk.read(hold)).votes.map(({ principal }) => principal);
    expect(decodeProtectedHeader(grant).typ).toBe("countersign-grant+jwt");
    expect(claims).toMatchObject({ jti: hold.hold_id, aud: "default", call_digest: hold.call_digest, approvers });
    expect(claims.exp - claims.iat).toBe(300);
  });

  test("verifies once", async () => {
    const used = new Set();
    const once = { ...expected, consume: (jti) => !used.has(jti) && Boolean(used.add(jti)) };
    expect((await verifyGrant(grant, once)).jti).toBe(hold.hold_id);
    await expect(verifyGrant(grant, once)).rejects.toMatchObject({ code: "already_used" });
  });

  test.each([
    ["another tenant", grant, { tenant: "other" }, "invalid_grant"],
    ["other arguments", grant, { call: { ...call, arguments: '{"amount":50}' } }, "wrong_call"],
    ["another tool", grant, { call: { ...call, name: "wire" } }, "wrong_call"],
    ["a receipt in its place", receipt, {}, "invalid_grant"],
    ["another's signature", grant.replace(/[^.]+$/, receipt.split(".")[2]), {}, "invalid_grant"],
  ])("is refused, and not consumed, for %s", async (_what, token, change, code) => {
    const consume = vi.fn(() => true);
    await expect(verifyGrant(token, { ...expected, ...change, consume })).rejects.toMatchObject({ code });
    expect(consume).not.toHaveBeenCalled();
  });

  test("is refused once it has expired", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 301_000 });
    const verified = verifyGrant(grant, expected).finally(() => vi.useRealTimers());
    await expect(verified).rejects.toMatchObject({ code: "invalid_grant" });
  });

  test.each(["tenant", "call", "consume"])("cannot be checked without %s", async (field) => {
    await expect(verifyGrant(grant, { ...expected, [field]: undefined })).rejects.toThrow(TypeError);
  });
});

test("a restart keeps every hold and vote, and release then uses today's profile", async () => {
  const half = await desk.hold("pay", { metadata: { terms: [{ quorum: 2 }] } });
  await vote(await desk.approver(), half.hold);
  const [approved, released, forbidden] = [await desk.approved(), await desk.approved(), await desk.approved("wire")];
  const first = await redeem(released.agent, released.hold, keyed("kept"));
  const holds = [half, approved, released, await desk.hold("wipe")].map(({ hold }) => hold);
  const before = await Promise.all(holds.map(desk.read));

  const bindings = { ...PROFILES.enforce.bindings, wire: { policy_key: "desk", verdict: "block" } };
  await gateway.restart({ profiles: { ...PROFILES, enforce: { bindings } } });
  expect(await Promise.all(holds.map(desk.read))).toEqual(before);
  expect((await redeem(approved.agent, approved.hold)).status).toBe(200);
  expect((await redeem(released.agent, released.hold)).status).toBe(409);
  expect((await redeem(released.agent, released.hold, keyed("kept"))).text).toBe(first.text);
  expect((await redeem(forbidden.agent, forbidden.hold)).status).toBe(409);
});
