// What every model protocol must do. A new one adds its driver here.
//
// A driver has its `protocol`, and translates between the wire and these plain values:
//   request({ turns, tools, stream, forced })   a request's body
//   assessment({ turns, tools, calls })         the body of `assess`
//   read(text, streamed)                        the `text`, `calls` and `advice` that a client finds in a reply
//   released(message)                           the calls in what `redeem` hands over

import { describe, expect, test } from "vitest";
import { callReply, callsReply, errorReply, messageReply, textReply, toolCall } from "../../src/testing/index.ts";
import { PROFILES, redeem, useDesk, vote } from "../approvals/desk.ts";
import { chatDriver } from "./chat/driver.ts";
import { messagesDriver } from "./messages/driver.ts";
import { responsesDriver } from "./responses/driver.ts";

const DRIVERS = { chat: chatDriver, responses: responsesDriver, messages: messagesDriver };

const retries = { ...PROFILES.enforce, refusal_retries: 2 };
const desk = await useDesk({ profiles: { ...PROFILES, retries, persists: { ...retries, wait_seconds: 3600 } } });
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

    describe("after a refusal", () => {
      const wipe = () => messageReply({ content: "Wiping.", tool_calls: [toolCall("wipe", ARGUMENTS)] });
      const [pay, read] = ["pay", "read"].map((name) => () => callReply(name, ARGUMENTS));
      const verdicts = ({ advice }) =>
        advice.calls.map(({ name, verdict, retry = 0 }) => `${retry} ${name} ${verdict}`);
      function attempts(agent, replies, fields = {}) {
        model.reply(...replies);
        return ask(agent, undefined, { stream, ...fields });
      }

      test("answers each call to the model as an error, and gives one reply of all the attempts", async () => {
        const both = callsReply(toolCall("read", ARGUMENTS), toolCall("wipe", "{"));
        const last = messageReply({ content: "Reading.", tool_calls: [toolCall("read", ARGUMENTS)] });
        const reply = await attempts(await desk.agent("retries"), [wipe(), both, last]);
        expect(reply.calls).toEqual([call("read")]);
        expect(reply.text).toMatch(
          /^Wiping\.\n\nThe gateway withheld a .*\n\nThe gateway withheld tool calls.*\n\nReading\.$/s,
        );
        expect(verdicts(reply)).toEqual(["0 wipe BLOCK", "1 read ACT", "1 wipe ASK", "2 read ACT"]);
        for (const { receipt_id, name } of reply.advice.calls) {
          expect((await admin.get(`/v1/receipts/${receipt_id}`)).body.tool).toBe(name);
        }
        const { turns, complete } = driver.protocol.transcript(model.requests[2].body);
        const results = turns.filter(({ kind }) => kind === "result");
        expect(complete).toBe(true);
        expect(results.map(({ key }) => key)).toEqual(turns.flatMap(({ calls = [] }) => calls.map(({ key }) => key)));
        expect(results.map(({ content }) => /"(\w+)" is blocked/.exec(content)[1])).toEqual(["wipe", "read", "wipe"]);
        expect(results[0].content).toContain(reply.advice.calls[0].reasons[0].message);
      });

      test("stops after the last retry", async () => {
        const reply = await attempts(await desk.agent("retries"), [wipe(), wipe(), wipe(), read()]);
        expect([reply.calls, model.requests.length, reply.text.match(/is blocked/g).length]).toEqual([[], 3, 3]);
      });

      test.each([
        ["a hold that is pending", pay],
        [
          "a call that was cut off",
          () => messageReply({ tool_calls: [toolCall("read")] }, { finish_reason: "length" }),
        ],
      ])("does not retry %s", async (_what, reply) => {
        const { calls } = await attempts(await desk.agent("retries"), [reply(), read()]);
        expect([calls, model.requests.length]).toEqual([[], 1]);
      });

      test("gives the refusal if the retry fails", async () => {
        const reply = await attempts(await desk.agent("retries"), [wipe(), errorReply(500, "Down")]);
        expect([reply.status, verdicts(reply)]).toEqual([200, ["0 wipe BLOCK"]]);
        expect(reply.text).toMatch(/^Wiping\.\s*The gateway withheld/);
      });

      test("gives a forced call that is allowed, or else an error that names every attempt", async () => {
        const [agent, blocked] = [await desk.agent("retries"), () => callReply("wipe", ARGUMENTS)];
        expect((await attempts(agent, [blocked(), read()], { forced: true })).calls).toEqual([call("read")]);
        const { status, raw } = await attempts(agent, [blocked(), pay()], { forced: true });
        expect(status).toBeGreaterThanOrEqual(400);
        expect(raw).toMatch(/is blocked.*is pending/);
      });

      test("holds a retry's call in the client's conversation, where a repeat finds its approval", async () => {
        const agent = await desk.agent("retries");
        await vote(await desk.approver(), (await attempts(agent, [wipe(), pay()])).advice.held[1]);
        expect((await attempts(agent, [pay()])).calls).toEqual([call("pay")]);
      });

      test.each([false, true])("asks for every call after a denial, and releases it; forced: %s", async (forced) => {
        const [agent, approver] = [await desk.agent("persists"), await desk.approver()];
        const asking = attempts(agent, [pay(), wipe(), read()], { forced });
        await vote(approver, (await desk.pending(agent))[0], "deny", { comment: "Not today" });
        const [hold] = await desk.pending(agent);
        expect(hold).toMatchObject({ name: "read", verdict: "ASK" });
        expect(hold.reasons).toContainEqual(expect.objectContaining({ code: "retry_after_denial" }));
        expect(model.requests[1].text).toContain("Not today");
        await vote(approver, hold);
        const reply = await asking;
        expect([reply.calls, verdicts(reply)]).toEqual([[call("read")], ["0 pay ASK", "1 wipe BLOCK", "2 read ASK"]]);
      });

      test("asks too when a repeat meets the denial, and that call then answers to its hold alone", async () => {
        const [agent, approver] = [await desk.agent("retries"), await desk.approver()];
        await vote(approver, (await attempts(agent, [pay()])).advice.held[0], "deny");
        const reworded = await attempts(agent, [pay(), read()]);
        expect([reworded.calls, verdicts(reworded)]).toEqual([[], ["0 pay ASK", "1 read ASK"]]);
        const turns = [...said("Hello"), { role: "assistant", text: reworded.text }, ...said("Go on")];
        const [, { hold_id }] = reworded.advice.held;
        expect((await attempts(agent, [read()], { turns })).advice.held).toMatchObject([{ hold_id }]);
        await vote(approver, reworded.advice.held[1]);
        expect((await attempts(agent, [pay(), read()])).calls).toEqual([call("read")]);
        expect((await desk.read({ hold_id })).status).toBe("released");
      });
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

  test("replays all the attempts for an idempotency key, and hands over a retry's call once it is approved", async () => {
    const [agent, headers] = [await desk.agent("retries"), { "idempotency-key": "retried" }];
    model.reply(callReply("wipe", ARGUMENTS), callReply("pay", ARGUMENTS));
    const first = await ask(agent, undefined, { headers });
    expect((await ask(agent, undefined, { headers })).text).toBe(first.text);
    await vote(await desk.approver(), first.advice.held[1]);
    const released = await ask(agent, undefined, { headers });
    expect([released.calls, released.advice.calls.length]).toEqual([[call("pay")], 2]);
    expect([(await ask(agent, undefined, { headers })).raw, model.requests.length]).toEqual([released.raw, 2]);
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
