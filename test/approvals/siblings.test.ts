import { describe, expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { verifyGrant } from "../../src/index.ts";
import { visitStore } from "../../src/store/database.ts";
import { messageReply, toolCall } from "../../src/testing/index.ts";
import { adviceOf, redeem, TOOLS, useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const { gateway } = desk;
const approver = await desk.approver();

const redeemChoice = (agent, hold, options) =>
  agent.post(`/v1/approvals/${hold.hold_id}/redeem`, { choice: true }, options);
const statuses = (holds) => Promise.all(holds.map(async (hold) => (await desk.read(hold)).status));
const approve = (holds) => Promise.all(holds.map((hold) => vote(approver, hold)));
const namesIn = ({ body }) => body.message.tool_calls.map((call) => call.function.name);

async function choice(calls, profile = "enforce") {
  const agent = await desk.agent(profile);
  return { agent, holds: adviceOf(await desk.ask(agent, calls)).held };
}

/** Runs statements on the store while the gateway is stopped. */
function alterStore(...statements) {
  const { database_url: url, data_dir: dataDir } = gateway.settings;
  return gateway.restart({}, () =>
    visitStore({ url, dataDir, log: createLog("silent") }, async (tx) => {
      for (const [text, ...values] of statements) await tx.query(text, values);
    }),
  );
}

describe("under enforce", () => {
  test("a denial blocks the other calls of the choice, approved or not, and says why", async () => {
    const { agent, holds } = await choice(["pay", "wire", "gift"]);
    await vote(approver, holds[1]);
    await vote(approver, holds[0], "deny");
    expect(await statuses(holds)).toEqual(["denied", "blocked", "blocked"]);
    expect((await redeem(agent, holds[1])).status).toBe(409);
    expect((await vote(approver, holds[2])).status).toBe(409);
    expect((await desk.read(holds[1])).tool_result).toContain('together with "pay", which is denied');
  });

  test("a hold is redeemed only once the others are approved or released", async () => {
    const { agent, holds } = await choice(["pay", "wire"]);
    await vote(approver, holds[1]);
    const early = await redeem(agent, holds[1]);
    expect([early.status, early.body.error.message]).toEqual([409, expect.stringContaining(holds[0].hold_id)]);
    expect(await statuses(holds)).toEqual(["pending", "approved"]);
    await vote(approver, holds[0]);
    for (const hold of holds) expect(Object.keys((await redeem(agent, hold)).body)).toEqual(["message", "grant"]);
  });

  test("an expiry blocks the others", async () => {
    const { agent, holds } = await choice(["pay", "wire"]);
    await approve(holds);
    await alterStore(["update holds set expires_at = now() where id = $1", holds[0].hold_id]);
    await expect.poll(() => statuses(holds), { timeout: 10_000 }).toEqual(["expired", "blocked"]);
    expect((await redeem(agent, holds[1])).status).toBe(409);
  });

  test("a hold is not redeemed when today's rules block another of the choice", async () => {
    const { agent, holds } = await choice(["pay", "gift"]);
    await approve(holds);
    expect((await desk.underRules("tightened", () => redeem(agent, holds[1]))).status).toBe(409);
    expect(await statuses(holds)).toEqual(["blocked", "blocked"]);
  });

  test("a hold is not redeemed when another's approval has lost its key", async () => {
    const { agent, holds } = await choice(["pay", "wire"]);
    const leaver = await desk.approver();
    await Promise.all([vote(leaver, holds[0]), vote(approver, holds[1])]);
    await gateway.admin.delete(`/v1/keys/${leaver.id}`);
    expect((await redeem(agent, holds[1])).status).toBe(409);
    expect(await statuses(holds)).toEqual(["pending", "approved"]);
  });

  test("another choice of the same reply is decided alone", async () => {
    const agent = await desk.agent();
    const choices = ["pay", "wire"].map((name, index) => {
      return messageReply({ tool_calls: [toolCall(name)] }, { index }).completion.choices[0];
    });
    gateway.model.reply({ completion: { choices } });
    const { held } = adviceOf(await agent.chat({ tools: TOOLS, n: 2 }));
    await vote(approver, held[0], "deny");
    await vote(approver, held[1]);
    expect(namesIn(await redeemChoice(agent, held[1]))).toEqual(["wire"]);
  });
});

test("under hold, each call is decided alone, and a choice with a denied call is not redeemed whole", async () => {
  const { agent, holds } = await choice(["pay", "wire"], "hold");
  await vote(approver, holds[0], "deny");
  await vote(approver, holds[1]);
  expect((await redeemChoice(agent, holds[1])).status).toBe(409);
  expect((await redeem(agent, holds[1])).status).toBe(200);
});

describe("redeeming a choice", () => {
  test.each(["enforce", "hold"])("under %s gives one message, in order, with a grant for each call", async (mode) => {
    const signed = toolCall("pay", { amount: 1 }, { extra_content: { google: { thought_signature: "c2ln" } } });
    const calls = [signed, toolCall("wire", { amount: 2 }), toolCall("gift", { amount: 3 })];
    const { agent, holds } = await choice(calls, mode);
    await approve(holds.slice(1));
    expect((await redeemChoice(agent, holds[2])).status).toBe(409);
    await vote(approver, holds[0]);
    const keyed = { headers: { "idempotency-key": "k" } };
    const { body, text } = await redeemChoice(agent, holds[2], keyed);
    expect(body).toEqual({
      message: { role: "assistant", content: null, tool_calls: calls },
      grants: expect.any(Array),
    });

    const jwks = (await agent.get("/.well-known/jwks.json")).body;
    const verify = ({ function: call }, at) =>
      verifyGrant(body.grants[at], { jwks, tenant: "default", call, consume: () => true });
    expect((await Promise.all(calls.map(verify))).map(({ jti }) => jti)).toEqual(holds.map(({ hold_id }) => hold_id));
    expect((await redeemChoice(agent, holds[2], keyed)).text).toBe(text);
    expect((await redeemChoice(agent, holds[0])).status).toBe(409);
  });

  test("leaves out a call that was redeemed already", async () => {
    const { agent, holds } = await choice(["pay", "wire", "gift"]);
    await approve(holds);
    await redeem(agent, holds[0]);
    expect(namesIn(await redeemChoice(agent, holds[1]))).toEqual(["wire", "gift"]);
  });

  test("is for the requester alone, and refuses a misspelt option", async () => {
    const { agent, holds } = await choice(["pay", "wire"]);
    await approve(holds);
    expect((await redeemChoice(await desk.agent(), holds[0])).status).toBe(404);
    expect((await agent.post(`/v1/approvals/${holds[0].hold_id}/redeem`, { choices: true })).status).toBe(422);
    expect(await statuses(holds)).toEqual(["approved", "approved"]);
  });
});

test("holds that were stored before `together` was recorded are held together too", async () => {
  const [parted, joined, joinedDenied] = [
    await choice(["pay", "wire"]),
    await choice(["pay", "wire"]),
    await choice(["pay", "wire"]),
  ];
  await approve([...parted.holds, joined.holds[1], ...joinedDenied.holds]);
  // In those stores a call could also join a hold of an earlier request, and so be in another case.
  const moved = [joined, joinedDenied].map(({ holds }) => holds[0].hold_id);
  await alterStore(
    [`update holds set call = replace(call, ',"together":true', '')`],
    ["update holds set status = 'denied', finished_at = now() where id = any($1)", [parted.holds[0].hold_id, moved[1]]],
    [
      `with copied as (
        insert into cases select holds.id, body, ends_at from cases join holds on case_id = cases.id where holds.id = any($1))
      update holds set case_id = id where id = any($1)`,
      moved,
    ],
  );
  for (const { agent, holds } of [parted, joinedDenied]) {
    expect((await redeem(agent, holds[1])).status).toBe(409);
    expect(await statuses(holds)).toEqual(["denied", "blocked"]);
  }
  expect((await redeem(joined.agent, joined.holds[1])).status).toBe(409);
  await vote(approver, joined.holds[0]);
  expect(namesIn(await redeemChoice(joined.agent, joined.holds[1]))).toEqual(["pay", "wire"]);
});
