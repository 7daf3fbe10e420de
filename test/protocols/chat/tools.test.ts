import { describe, expect, test } from "vitest";
import { callsReply, toolCall } from "../../../src/testing/index.ts";
import { adviceOf, callsOf, PROFILES, redeem, TOOLS, useDesk, vote } from "../../approvals/desk.ts";
import { chatDriver } from "./driver.ts";

const searches = { ...PROFILES.enforce, hosted_tools: ["web_*"] };
const desk = await useDesk({ profiles: { ...PROFILES, searches } });
const { model, admin } = desk.gateway;

const custom = (name, more) => ({ type: "custom", custom: { name, ...more } });
const customCall = (name) => ({ id: "c1", ...custom(name, { input: 'say "hi"\n' }) });
const named = (name) => ({ type: "function", function: { name } });
const allowed = (mode, ...tools) => ({ type: "allowed_tools", allowed_tools: { mode, tools } });
const tools = [custom("read"), custom("pay"), named("wipe")];

describe("a custom tool", () => {
  test("is judged on its input, and its call leaves as it came", async () => {
    const reply = await desk.ask(await desk.agent(), customCall("read"), { tools, tool_choice: custom("read") });
    expect(callsOf(reply)).toEqual([customCall("read")]);
    const { body } = await admin.get(`/v1/receipts/${adviceOf(reply).calls[0].receipt_id}`);
    expect(body.input.call.arguments).toEqual({ input: 'say "hi"\n' });
  });

  test("is held in a stream, with none of its input, and redeemed whole", async () => {
    const agent = await desk.agent();
    const { text } = await desk.ask(agent, customCall("pay"), { tools, stream: true });
    const { calls, advice } = chatDriver.read(text, true);
    expect(calls).toEqual([]);
    await vote(await desk.approver(), advice.held[0]);
    expect((await redeem(agent, advice.held[0])).body.message.tool_calls).toEqual([customCall("pay")]);
  });

  test.each([
    ["a function call to it", toolCall("read", { input: "hi" }), tools],
    ["a custom call to a function", customCall("read"), TOOLS],
  ])("is not mistaken for a function in %s", async (_what, call, tools) => {
    const [{ withheld, reasons }] = adviceOf(await desk.ask(await desk.agent(), call, { tools })).calls;
    expect([withheld, reasons[0].code]).toEqual([true, "selection_violated"]);
  });
});

describe("allowed_tools", () => {
  test.each([
    ["read", false],
    ["pay", true],
  ])("with %s alone withholds a read: %s", async (name, withheld) => {
    const reply = await desk.ask(await desk.agent(), "read", { tool_choice: allowed("auto", named(name)) });
    expect(adviceOf(reply).calls).toMatchObject([{ withheld }]);
  });

  test.each([
    [allowed("auto", named("read")), "/tool_choice/allowed_tools/tools/0/function/name"],
    [allowed("auto", { type: "function", name: "wipe" }), "/tool_choice/allowed_tools/tools/0/function/name"],
    [allowed("always", named("wipe")), "/tool_choice/allowed_tools/mode"],
    [custom("absent"), "/tool_choice/custom/name"],
  ])("or a choice of %j is refused at %s", async (tool_choice, pointer) => {
    const { status, body } = await (await desk.agent()).chat({ tools, tool_choice });
    expect([status, body.error.details.map((issue) => issue.pointer)]).toEqual([422, [pointer]]);
  });
});

describe("a tool that the provider runs", () => {
  test.each([
    { web_search_options: {} },
    { search_parameters: { mode: "auto" } },
    { plugins: [{ id: "web" }] },
    { tools: [{ type: "web_search" }] },
  ])("in %j is refused unless the profile lists it", async (fields) => {
    const { status, body } = await (await desk.agent()).chat(fields);
    expect([status, body.error.code, model.requests]).toEqual([400, "hosted_tool_not_allowed", []]);
    expect(body.error.message).toContain("profiles.enforce.hosted_tools");
    expect((await (await desk.agent("searches")).chat(fields)).status).toBe(200);
    expect(model.requests[0].body).toMatchObject(fields);
  });

  test("is the caller's own choice when the key has no profile", async () => {
    model.reply(callsReply(toolCall("read")));
    const tool_advice = { bindings: { read: { policy_key: "desk", action_key: "read", target_argument: "amount" } } };
    expect((await desk.gateway.agent.chat({ tools: TOOLS, tool_advice, web_search_options: {} })).status).toBe(200);
  });
});
