import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decodeJwt } from "jose";
import { describe, expect, test } from "vitest";
import { responses } from "../../src/protocols/responses/protocol.ts";
import { callReply, callsReply, toolCall } from "../../src/testing/script.ts";
import { chatDriver } from "../protocols/chat/driver.ts";
import { messagesDriver } from "../protocols/messages/driver.ts";
import { responsesDriver } from "../protocols/responses/driver.ts";
import { runCommand } from "../support/command.ts";
import { adviceOf, callsOf, redeem, TOOLS, useDesk, vote } from "./desk.ts";
import { verifiedLedger } from "./ledger.ts";

const desk = await useDesk();
await desk.useRules("votes");
const { admin, model } = desk.gateway;
const finance = () => desk.approver({ groups: ["finance"] });
const [ann, bo, clerk] = [await finance(), await finance(), await desk.approver()];

const text = (amount) => JSON.stringify({ amount });
const pay = (amount) => toolCall("pay", { amount });
const edit = (voter, hold, amount) => vote(voter, hold, "approve", { arguments: text(amount) });
const argumentsIn = (calls) => calls?.map((call) => call.function.arguments);

describe.each([chatDriver, responsesDriver, messagesDriver])("$protocol.name", (driver) => {
  const tools = [{ name: "pay", parameters: { type: "object" } }];
  const turns = [{ role: "user", text: "Pay" }];
  async function ask(agent, stream = false) {
    model.reply(callReply("pay", { amount: 50, memo: "PRIVATE" }));
    const reply = await agent.post(`/v1${driver.protocol.path}`, driver.request({ turns, tools, stream }));
    return { raw: reply.text, ...driver.read(reply.text, stream) };
  }

  test.each([false, true])("a request that waits gets the edited call alone, with stream: %s", async (stream) => {
    const agent = await desk.agent("waits");
    const waiting = ask(agent, stream);
    const [hold] = await desk.pending(agent);
    const { body: edited } = await edit(clerk, hold, 7);
    const { calls, advice, raw } = await waiting;
    expect(calls).toEqual([{ name: "pay", arguments: text(7) }]);
    expect(advice.calls).toMatchObject([{ receipt_id: edited.id, edit_of: hold.id, withheld: false }]);
    expect(raw).not.toContain("PRIVATE");
  });

  test("asking again, or redeeming the old hold, gives the edited call once", async () => {
    const [asks, redeems] = [await desk.agent(), await desk.agent()];
    await edit(clerk, (await ask(asks)).advice.held[0], 7);
    expect((await ask(asks)).calls).toEqual([{ name: "pay", arguments: text(7) }]);
    expect((await ask(asks)).calls).toEqual([]);

    const [hold] = (await ask(redeems)).advice.held;
    const { body: edited } = await edit(clerk, hold, 8);
    const { body } = await redeem(redeems, hold);
    expect(driver.released(body.message)).toEqual([{ name: "pay", arguments: text(8) }]);
    expect(decodeJwt(body.grant)).toMatchObject({ jti: edited.id, call_digest: edited.call_digest });
    expect([(await redeem(redeems, hold)).status, (await redeem(redeems, edited)).status]).toEqual([409, 409]);
  });
});

test("an edit is a new call with its own receipt, and the old hold takes no more votes", async () => {
  const { agent, hold } = await desk.hold(pay(50), { session_id: "s", user: "cy" });
  const { body: edited } = await edit(clerk, hold, 7);
  expect(edited).toMatchObject({ status: "approved", edit: { of: hold.hold_id, proposed: text(50) } });
  expect(await desk.read(hold)).toMatchObject({ status: "superseded", superseded_by: edited.id, arguments: text(50) });
  const receipt = (await admin.get(`/v1/receipts/${edited.id}`)).body;
  expect(receipt).toMatchObject({ arguments: text(7), edit_of: hold.hold_id, session_id: "s", user_id: "cy" });
  expect((await vote(ann, hold)).status).toBe(409);
  expect((await agent.get(`/v1/approvals/${hold.hold_id}?wait=5`)).body.id).toBe(edited.id);
  const events = [];
  const stream = await agent.fetch("GET", "/v1/approvals/events", undefined, { headers: { "last-event-id": "0" } });
  for await (const bytes of stream.body) {
    events.push(
      ...(Buffer.from(bytes)
        .toString()
        .match(/approval\.\w+/g) ?? []),
    );
    if (events.length >= 3) break;
  }
  expect(events).toEqual(["approval.pending", "approval.superseded", "approval.approved"]);
});

test.each([
  ["blocked", text(5000), "it is over 1000"],
  ["against its schema", text("five"), "/amount"],
  ["not JSON", "{amount: 5}", "not one JSON value"],
  ["ambiguous", '{"amount":1,"amount":2}', "a key is repeated"],
])("an edit that is %s changes nothing, and says why", async (_what, edited, why) => {
  const { hold } = await desk.hold(pay(50));
  const state = async () => [await desk.read(hold), (await admin.get("/v1/receipts?limit=1")).body];
  const before = await state();
  const { status, body } = await vote(clerk, hold, "approve", { arguments: edited });
  expect([status, body.error.code, body.error.message]).toEqual([409, "edit_refused", expect.stringContaining(why)]);
  expect(await state()).toEqual(before);
});

test("only an approver who may vote edits, and only where every term allows it", async () => {
  expect((await edit(clerk, (await desk.hold("wire")).hold, 7)).status).toBe(403);
  const { hold } = await desk.hold(pay(500));
  expect((await edit(clerk, hold, 7)).status).toBe(403);
  expect((await edit(ann, { ...hold, call_digest: "sha256:0" }, 7)).body.error.code).toBe("digest_mismatch");
  expect((await vote(ann, hold, "deny", { arguments: text(7) })).status).toBe(422);
  expect((await vote(ann, hold, "approve", { arguments: text(7), reuse: true })).status).toBe(422);
  expect((await edit(ann, hold, 500)).body).toMatchObject({ id: hold.hold_id, votes_needed: [1] });
});

test("a smaller call still needs the old quorum, and votes for the old text do not count", async () => {
  const { agent, hold } = await desk.hold(pay(500));
  await vote(bo, hold);
  const { body: edited } = await edit(ann, hold, 7);
  expect(edited).toMatchObject({ status: "pending", votes_needed: [1], terms: [{ quorum: 2, group: "finance" }] });
  expect((await redeem(agent, hold)).status).toBe(409);
  await vote(bo, edited);
  expect(argumentsIn((await redeem(agent, hold)).body.message.tool_calls)).toEqual([text(7)]);
});

test("a larger call needs its own quorum, which a further edit does not shed", async () => {
  const agent = await desk.agent("waits");
  const waiting = desk.ask(agent, pay(50));
  const [hold] = await desk.pending(agent);
  const { body: larger } = await edit(clerk, hold, 500);
  expect(larger).toMatchObject({ status: "pending", votes_needed: [2], caller_waiting: true });
  const { body: last } = await edit(ann, larger, 60);
  expect(last).toMatchObject({ status: "pending", votes_needed: [1], edit: { of: larger.id, proposed: text(50) } });
  expect(Date.parse(last.expires_at)).toBe(Date.parse(hold.expires_at));
  await vote(bo, last);
  expect(argumentsIn(callsOf(await waiting))).toEqual([text(60)]);
});

test("a conversation goes on to its edit, or to that edit's denial", async () => {
  const agent = await desk.agent();
  const first = await desk.ask(agent, pay(500));
  const { body: edited } = await edit(ann, adviceOf(first).held[0], 400);
  const said = { role: "assistant", content: first.body.choices[0].message.content };
  const messages = [{ role: "user", content: "Hello" }, said, { role: "user", content: "Try again" }];
  const again = () => desk.ask(agent, pay(500), { messages });
  const held = { hold_id: edited.id, call_digest: edited.call_digest };
  expect(adviceOf(await again()).held).toMatchObject([{ ...held, status: "pending" }]);
  await vote(bo, edited, "deny", { comment: "Not at all" });
  expect((await again()).body.choices[0].message.content).toMatch(/is denied.*Not at all/);
});

test("a retry with the same idempotency key gets the edit, and then the same reply", async () => {
  const agent = await desk.agent();
  const options = { headers: { "idempotency-key": "once" } };
  await edit(clerk, adviceOf(await desk.ask(agent, pay(50), {}, options)).held[0], 7);
  const retry = () => agent.chat({ tools: TOOLS }, options);
  const reply = await retry();
  expect(argumentsIn(callsOf(reply))).toEqual([text(7)]);
  expect((await retry()).text).toBe(reply.text);
});

test("assess never clears the caller's own copy of a call that was edited", async () => {
  const agent = await desk.agent();
  const body = { tools: TOOLS, tool_calls: [pay(50)], session_id: "s" };
  const assess = async () => (await agent.post("/v1/tool-calls/assess", body)).body;
  const { body: edited } = await edit(clerk, (await assess()).held[0], 7);
  const { calls, held } = await assess();
  expect([calls[0].withheld, held[0]]).toMatchObject([true, { hold_id: edited.id, status: "approved" }]);
  expect(argumentsIn((await redeem(agent, held[0])).body.message.tool_calls)).toEqual([text(7)]);
});

describe("beside other calls", () => {
  async function together() {
    const agent = await desk.agent();
    const [paying, reading] = adviceOf(await desk.ask(agent, [pay(50), toolCall("read", {})])).held;
    return { paying, reading, redeemAll: () => agent.post(`/v1/approvals/${paying.hold_id}/redeem`, { choice: true }) };
  }

  test("an edit keeps its place, and others must approve its siblings again", async () => {
    const { paying, reading, redeemAll } = await together();
    await vote(ann, reading);
    await edit(clerk, paying, 7);
    expect(await desk.read(reading)).toMatchObject({ status: "pending", votes: [] });
    expect((await redeemAll()).status).toBe(409);
    await vote(ann, reading, "approve", { round: 2 });
    expect(argumentsIn((await redeemAll()).body.message.tool_calls)).toEqual([text(7), "{}"]);
  });

  test("an approval that was prepared before a sibling's edit is refused, but a denial is not", async () => {
    const { paying, reading, redeemAll } = await together();
    const { round } = await desk.read(reading);
    await edit(clerk, paying, 7);
    const { status, body } = await vote(ann, reading, "approve", { round });
    expect([status, body.error.message]).toEqual([409, expect.stringContaining("was edited")]);
    expect((await redeemAll()).status).toBe(409);
    expect((await vote(ann, reading, "deny", { round })).body.status).toBe("denied");
  });

  test("a sibling is judged beside the edit", async () => {
    const { paying, reading, redeemAll } = await together();
    await vote(clerk, reading);
    const { body: edited } = await edit(clerk, paying, 13);
    expect((await redeemAll()).body.error.message).toContain("nothing is read beside a payment of 13");
    expect((await desk.read(edited)).status).toBe("blocked");
  });
});

test("an edit that newly passes a budget waits for a vote from someone who has seen that", async () => {
  const { agent, hold } = await desk.hold(toolCall("gift", { amount: 2 }));
  const { body: edited } = await edit(clerk, hold, 11);
  expect(edited).toMatchObject({ status: "pending", votes: [], budgets: [{ exceeded: true }] });
  expect((await redeem(agent, hold)).status).toBe(409);
  expect((await verifiedLedger(admin)).filter(({ hold_id }) => hold_id === edited.id)).toEqual([]);
  await vote(clerk, edited);
  expect((await redeem(agent, hold)).status).toBe(200);
});

test.each(["enforce", "waits"])(
  "under %s, a model that goes on from its stored call learns of the edit",
  async (profile) => {
    const agent = await desk.agent(profile);
    const tools = [{ type: "function", name: "pay", parameters: { type: "object" } }];
    const post = (fields) => agent.post("/v1/responses", { model: "scripted", tools, ...fields });
    model.reply(callsReply(toolCall("pay", { amount: 50 }, { id: "call_1" })));
    const asked = post({ input: "Pay" });
    const [hold] = await desk.pending(agent);
    await edit(clerk, hold, 7);
    const previous_response_id = (await asked).body.id;
    if (profile === "enforce") await redeem(agent, hold);
    const note = 'An approver edited this call. It ran with these arguments: {"amount":7}';
    const part = (text) => ({ type: "input_text", text });
    for (const [output, sent] of [
      ["Paid", `Paid\n\n${note}`],
      [[part("Paid")], [part("Paid"), part(note)]],
    ]) {
      const answer = { type: "function_call_output", call_id: "call_1" };
      await post({ previous_response_id, input: [{ ...answer, output }] });
      expect(model.requests.at(-1).body.input).toEqual([{ ...answer, output: sent }]);
    }
  },
);

test("the command does not take a hold's own edit for a call that was made with it", async () => {
  const { hold } = await desk.hold(pay(1));
  await edit(clerk, hold, 2);
  const { stdout } = await runCommand(desk.gateway, clerk, "approvals", "show", hold.hold_id);
  expect([stdout.includes("Edited into"), stdout.includes("Made with")]).toEqual([true, false]);
});

test("the edited amount is what a budget is charged", async () => {
  const gift = (amount) => toolCall("gift", { amount });
  const { agent, hold } = await desk.hold(gift(2));
  expect((await edit(clerk, hold, 9)).body.budgets).toMatchObject([{ amount: "9", used: "0" }]);
  await redeem(agent, hold);
  expect((await desk.read(adviceOf(await desk.ask(agent, gift(1))).held[0])).budgets).toMatchObject([{ used: "9" }]);
});

test.each([
  [{ type: "custom_tool_call", name: "patch", input: "a" }, { input: "b" }],
  [{ type: "shell_call", action: { commands: ["a"] } }, { commands: ["b"] }],
  [{ type: "computer_call", actions: [{ type: "wait" }] }, { actions: [{ type: "screenshot" }] }],
  [{ type: "mcp_approval_request", name: "tool", server_label: "server", arguments: "{}" }, undefined],
])("in Responses, $type carries an edit unless the provider runs its own copy", (native, value) => {
  const edited = responses.withArguments({ native }, JSON.stringify(value ?? {}), value ?? {});
  expect(edited && responses.readCall(edited).arguments).toBe(value && JSON.stringify(value));
});

test("`approvals approve` takes an edit from a file", async () => {
  const { hold } = await desk.hold(pay(50));
  const file = join(tmpdir(), "edit.json");
  writeFileSync(file, '\uFEFF{"amount": 7}\r\n');
  const { stdout } = await runCommand(
    desk.gateway,
    clerk,
    "approvals",
    "approve",
    hold.hold_id,
    "--arguments-file",
    file,
  );
  const { superseded_by: id } = await desk.read(hold);
  expect(stdout).toContain(`Your edit is hold ${id}. The hold is approved.`);
  expect((await desk.read({ id })).arguments).toBe('{"amount": 7}');
});

test("the ledger of all this verifies, and says who edited what", async () => {
  const { hold } = await desk.hold(pay(50));
  const { body: edited } = await edit(clerk, hold, 7);
  expect((await verifiedLedger(admin)).slice(-3)).toMatchObject([
    { kind: "vote", hold_id: hold.hold_id, decision: "edit", superseded_by: edited.id, principal: edited.edit.by },
    { kind: "receipt", jti: edited.id, edit_of: hold.hold_id },
    { kind: "vote", hold_id: edited.id, decision: "approve" },
  ]);
});
