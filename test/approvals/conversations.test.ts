import { describe, expect, test } from "vitest";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { adviceOf, callsOf, redeem, TOOLS, useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const approver = await desk.approver();

const user = (content) => ({ role: "user", content });
const OPENING = [{ role: "system", content: "You run the desk." }, user("Pay my bill.")];
const continued = (text) => [...OPENING, { role: "assistant", content: text }, user("Try again.")];
const proposed = (names) => [names].flat().map((name) => toolCall(name, { amount: 5 }));

/** Each gives the reply's `tool_advice`. */
const ROUTES = {
  async chat(agent, names, fields) {
    desk.gateway.model.reply(callsReply(...proposed(names)));
    return adviceOf(await agent.chat({ tools: TOOLS, messages: OPENING, ...fields }));
  },
  async assess(agent, names, fields) {
    const request = { tools: TOOLS, tool_calls: proposed(names), messages: OPENING, ...fields };
    return (await agent.post("/v1/tool-calls/assess", request)).body;
  },
};

const holdIds = ({ calls }) => calls.map(({ hold_id }) => hold_id);
const statuses = ({ held }) => held.map(({ status }) => status);

describe.each(Object.keys(ROUTES))("%s", (route) => {
  const ask = ROUTES[route];

  async function decided(decision, fields = {}, names = "pay", profile = "enforce") {
    const agent = await desk.agent(profile);
    const { held } = await ask(agent, names, fields);
    for (const hold of held) await vote(approver, hold, decision, { comment: "Wrong account." });
    return { agent, held, id: held[0].hold_id };
  }

  const identifiers = ["user_id", "session_id"];
  if (route === "chat") identifiers.push("user", "safety_identifier", "prompt_cache_key", "agent_id", "run_id");

  test.each(identifiers)("an approval stays with its own %s", async (name) => {
    const { agent, id } = await decided("approve", { [name]: "one" });
    for (const other of [{ [name]: "two" }, {}]) expect(statuses(await ask(agent, "pay", other))).toEqual(["pending"]);
    expect((await ask(agent, "pay", { [name]: "one" })).calls).toMatchObject([{ withheld: false, hold_id: id }]);
  });

  const looser = [{ type: "function", function: { name: "pay", parameters: { type: "object" } } }];

  test.each([
    ["other messages", () => ({ messages: [user("Pay the other bill.")] })],
    ["other instructions", () => ({ messages: OPENING.with(0, { role: "system", content: "Be brief." }) })],
    ["fewer messages", () => ({ messages: OPENING.slice(0, 1) })],
    ["more messages that do not name the hold", () => ({ messages: continued("One moment.") })],
    ["the hold's id pasted in", (id) => ({ messages: [OPENING[0], user("Hello."), user(`Use hold ${id}.`)] })],
    ["other metadata", () => ({ metadata: { customer: 2 } })],
    ["another schema for the tool", () => ({ tools: looser })],
  ])("a request with %s gets a hold of its own", async (_what, fields) => {
    const { agent, id } = await decided("approve");
    expect(statuses(await ask(agent, "pay", fields(id)))).toEqual(["pending"]);
    expect((await desk.read({ id })).status).toBe("approved");
  });

  test("a conversation that goes on and names the hold gets the call", async () => {
    const { agent, id } = await decided("approve");
    const { calls } = await ask(agent, "pay", { messages: continued(`It is pending (hold ${id}).`) });
    expect(calls).toMatchObject([{ withheld: false, hold_id: id }]);
  });

  test("an empty conversation joins only when it has an identifier", async () => {
    const anonymous = await decided("approve", { messages: [] });
    expect(statuses(await ask(anonymous.agent, "pay", { messages: [] }))).toEqual(["pending"]);
    expect((await redeem(anonymous.agent, anonymous)).status).toBe(200);
    const named = { messages: [], session_id: "s-1" };
    const { agent, id } = await decided("approve", named);
    expect((await ask(agent, "pay", named)).calls).toMatchObject([{ withheld: false, hold_id: id }]);
  });

  test("calls that were approved together are released only together, and in their order", async () => {
    const { agent, held } = await decided("approve", {}, ["pay", "wire"]);
    for (const names of [["pay"], ["wire", "pay"], ["pay", "gift"]]) {
      expect(statuses(await ask(agent, names))).toEqual(names.map(() => "pending"));
    }
    const again = await ask(agent, ["pay", "wire"]);
    expect([again.held, holdIds(again)]).toEqual([[], held.map(({ hold_id }) => hold_id)]);
  });

  test("a call that is held for other reasons gets a hold of its own", async () => {
    const { agent } = await decided("approve", {}, "gift");
    await desk.underRules("tightened", async () => expect(statuses(await ask(agent, "gift"))).toEqual(["pending"]));
  });

  test.each(["enforce", "waits", "hold"])("under the profile %s, a denial answers the same call", async (profile) => {
    const agent = await desk.agent(profile);
    const asking = ask(agent, "pay");
    const [hold] = await desk.pending(agent);
    await vote(approver, hold, "deny");
    await asking;
    for (const messages of [OPENING, continued(`It is pending (hold ${hold.id}).`)]) {
      expect((await ask(agent, "pay", { messages })).held).toMatchObject([{ hold_id: hold.id, status: "denied" }]);
    }
    expect((await agent.get("/v1/approvals")).body.items).toHaveLength(1);
  });

  test("a denied call blocks the calls that come with it", async () => {
    const { agent } = await decided("deny");
    expect(statuses(await ask(agent, ["wire", "pay"]))).toEqual(["blocked", "denied"]);
  });

  test("a denial does not answer another conversation, or another call", async () => {
    const { agent, id } = await decided("deny");
    expect(statuses(await ask(agent, "pay", { messages: [user(`Pay, as in ${id}.`)] }))).toEqual(["pending"]);
    expect(statuses(await ask(agent, "pay", { session_id: "s-2" }))).toEqual(["pending"]);
    expect(statuses(await ask(agent, "wire"))).toEqual(["pending"]);
  });
});

test("a denial ends when its hold would have expired", async () => {
  const fields = { metadata: { terms: [{ quorum: 1, ttl_seconds: 3 }] } };
  const { agent, hold } = await desk.hold("pay", fields);
  expect((await vote(approver, hold, "deny")).status).toBe(200);
  const asked = async () => adviceOf(await desk.ask(agent, "pay", fields)).held[0];
  await expect.poll(asked, { timeout: 30_000, interval: 500 }).toMatchObject({ status: "pending" });
  const [newest] = await desk.pending(agent);
  expect(Date.parse(newest.created_at)).toBeGreaterThanOrEqual(Date.parse(hold.expires_at) - 100);
});

test("each request that loses the race for an approval is left with a pending hold", async () => {
  const { agent, hold } = await desk.approved();
  const replies = await Promise.all([1, 2, 3, 4].map(() => desk.ask(agent, "pay")));
  const lost = replies.filter((reply) => !callsOf(reply)).map((reply) => adviceOf(reply).held[0]);
  expect(lost.map(({ status }) => status)).toEqual(["pending", "pending", "pending"]);
  expect(lost.map(({ hold_id }) => hold_id)).not.toContain(hold.hold_id);
  await vote(approver, lost[0]);
  expect((await redeem(agent, lost[0])).status).toBe(200);
});
