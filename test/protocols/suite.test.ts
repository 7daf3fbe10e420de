// What every model protocol must do. A new one adds its driver here.
//
// A driver has its `protocol`, and translates between the wire and these plain values:
//   request({ turns, tools, stream, forced })   a request's body
//   assessment({ turns, tools, calls })         the body of `assess`
//   read(text, streamed)                        the `text`, `calls` and `advice` that a client finds in a reply
//   released(message)                           the calls in what `redeem` hands over

import { describe, expect, test } from "vitest";
import { callReply, callsReply, errorReply, messageReply, textReply, toolCall } from "../../src/testing/index.ts";
import { redeem, useDesk, vote } from "../approvals/desk.ts";
import { chatDriver } from "./chat/driver.ts";
import { messagesDriver } from "./messages/driver.ts";
import { responsesDriver } from "./responses/driver.ts";

const DRIVERS = { chat: chatDriver, responses: responsesDriver, messages: messagesDriver };

const desk = await useDesk();
const { model, admin } = desk.gateway;

const parameters = { type: "object", properties: { amount: { type: "number" } } };
const tools = ["read", "wipe", "pay"].map((name) => ({ name, parameters }));
const said = (text) => [{ role: "user", text }];
const ARGUMENTS = '{"amount":5,"memo":"PRIVATE"}';
const call = (name) => ({ name, arguments: ARGUMENTS });

describe.each(Object.entries(DRIVERS))("%s", (_name, driver) => {
  async function ask(agent, reply, { headers, ...fields } = {}) {
    if (reply) model.reply(reply);
    const body = driver.request({ turns: said("Hello"), tools, ...fields });
    const { status, text, headers: sent } = await agent.post(`/v1${driver.protocol.path}`, body, { headers });
    return { status, raw: text, headers: sent, ...(status === 200 && driver.read(text, fields.stream)) };
  }

  describe.each([false, true])("with stream: %s", (stream) => {
    test("relays text", async () => {
      const reply = await ask(await desk.agent(), textReply("Hello there"), { stream });
      expect(reply).toMatchObject({ text: "Hello there", calls: [], advice: { calls: [] } });
    });

    test("gives an allowed call in the text that was judged, with its receipt", async () => {
      const { calls, advice } = await ask(await desk.agent(), callReply("read", ARGUMENTS), { stream });
      expect(calls).toEqual([call("read")]);
      const { body: receipt } = await admin.get(`/v1/receipts/${advice.calls[0].receipt_id}`);
      expect(receipt).toMatchObject({ verdict: "ACT", withheld: false, input: { call: { name: "read" } } });
      expect(receipt).toMatchObject({ protocol: driver.protocol.name, arguments: ARGUMENTS });
    });

    test("gives no call of a group with a blocked one, and says so after the model's text", async () => {
      const tool_calls = ["read", "wipe"].map((name) => toolCall(name, ARGUMENTS));
      const reply = await ask(await desk.agent(), messageReply({ content: "Done.", tool_calls }), { stream });
      expect(reply.calls).toEqual([]);
      expect(reply.text).toMatch(/^Done\.\s*The gateway withheld/);
      expect(reply.advice.held.map(({ status }) => status)).toEqual(["blocked", "blocked"]);
    });

    test.each([
      ["to a tool that was not declared", callReply("gift", ARGUMENTS), "selection_violated"],
      ["that breaks its schema", callReply("read", { amount: "five" }), "arguments_invalid"],
      ["that repeats a key", callReply("read", '{"amount":1,"amount":2}'), "arguments_invalid"],
      [
        "that was cut off",
        messageReply({ tool_calls: [toolCall("read")] }, { finish_reason: "length" }),
        "completion_incomplete",
      ],
    ])("gives no call %s", async (_what, reply, code) => {
      const { calls, advice } = await ask(await desk.agent(), reply, { stream });
      expect(calls).toEqual([]);
      expect(advice.calls[0].reasons).toContainEqual(expect.objectContaining({ code }));
    });

    test("holds a call, and redeems it once", async () => {
      const agent = await desk.agent();
      const { calls, advice } = await ask(agent, callReply("pay", ARGUMENTS), { stream });
      expect(calls).toEqual([]);
      expect(await desk.read(advice.held[0])).toMatchObject({ protocol: driver.protocol.name, ...call("pay") });
      await vote(await desk.approver(), advice.held[0]);
      expect(driver.released((await redeem(agent, advice.held[0])).body.message)).toEqual([call("pay")]);
      expect((await redeem(agent, advice.held[0])).status).toBe(409);
    });

    test("releases a call to the request that waits for it", async () => {
      const agent = await desk.agent("waits");
      const asking = ask(agent, callReply("pay", ARGUMENTS), { stream });
      await vote(await desk.approver(), (await desk.pending(agent))[0]);
      expect((await asking).calls).toEqual([call("pay")]);
    });

    test("releases an approved call into its own conversation and no other", async () => {
      const agent = await desk.agent();
      const pay = (text) => ask(agent, callReply("pay", ARGUMENTS), { stream, turns: said(text) });
      await vote(await desk.approver(), (await pay("Pay my bill")).advice.held[0]);
      expect((await pay("Pay another bill")).calls).toEqual([]);
      expect((await pay("Pay my bill")).calls).toEqual([call("pay")]);
    });

    test("answers a forced call that is held with an error that spells no argument", async () => {
      const { status, raw } = await ask(await desk.agent(), callReply("pay", ARGUMENTS), { stream, forced: true });
      expect(status).toBeGreaterThanOrEqual(400);
      expect(raw).toContain("is pending");
      expect(raw).not.toContain("PRIVATE");
    });

    test("passes calls through for a key with no profile", async () => {
      const agent = await admin.newKey({ principal: "plain", roles: ["agent"] });
      const { calls, advice } = await ask(agent, callsReply(toolCall("read", ARGUMENTS)), { stream });
      expect([calls.map(({ name }) => name).filter(Boolean), advice]).toEqual([["read"], undefined]);
    });

    test("fails when the upstream does", async () => {
      expect((await ask(await desk.agent(), errorReply(500, "Down"), { stream })).status).toBe(502);
    });
  });

  test("replays a reply for its idempotency key, without asking the model again", async () => {
    const [agent, headers] = [await desk.agent(), { "idempotency-key": "once" }];
    const first = await ask(agent, callReply("read", ARGUMENTS), { headers });
    const again = await ask(agent, undefined, { headers });
    expect([again.raw, again.headers.get("x-idempotent-replay"), model.requests.length]).toEqual([
      first.raw,
      "true",
      1,
    ]);
  });

  test("refuses two tools of one name before the model is asked", async () => {
    const { status, raw } = await ask(await desk.agent(), undefined, { tools: [tools[0], tools[0]] });
    expect([Math.floor(status / 100), model.requests.length]).toEqual([4, 0]);
    expect(raw).toContain("repeats the name");
  });

  test("assesses calls in its own form", async () => {
    const calls = [{ id: "call_1", ...call("wipe") }];
    const body = driver.assessment({ turns: said("Hello"), tools, calls });
    const { body: advice } = await (await desk.agent()).post("/v1/tool-calls/assess", body);
    expect(advice.calls).toMatchObject([{ name: "wipe", verdict: "BLOCK", withheld: true }]);
  });

  test("reads a conversation into the same turns as every other protocol", () => {
    const calls = [{ id: "call_1", name: "read", arguments: "{}" }];
    const turns = [
      { role: "system", text: "Be brief" },
      ...said("Hello"),
      { calls },
      { resultOf: "call_1", text: "42" },
    ];
    const transcript = driver.protocol.transcript(driver.request({ turns, tools }));
    const read = transcript.turns.filter(({ text }) => text !== "");
    expect(transcript.complete).toBe(true);
    expect(read).toMatchObject([
      { kind: "text", role: "system", text: "Be brief" },
      { kind: "text", role: "user", text: "Hello" },
      { kind: "calls", calls: [{ name: "read", key: read[3].key }] },
      { kind: "result", content: "42" },
    ]);
  });
});
