import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { callsReply, messageReply, textReply, toolCall } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import {
  GOOD,
  governed,
  inspect,
  propose,
  SERVICE_RULES,
  setUpPolicy,
  TOOLS,
  TRUSTED,
  tool,
} from "../support/services.ts";

const gateway = await useGateway(SERVICE_RULES);
const { admin, agent, model } = gateway;
await setUpPolicy(admin);

const openai = new OpenAI(agent.connection);
const messages = [{ role: "user", content: "Why is the API slow?" }];
const annotate = { mode: "annotate" };
const receiptOf = async ({ receipt_id }) => (await admin.get(`/v1/receipts/${receipt_id}`)).body;
const threeVerdicts = () => [inspect(), toolCall("list_services"), inspect({ service: "api", operation: "delete" })];
const finishing = (finish_reason) => messageReply({ tool_calls: [inspect()] }, { finish_reason });

describe("hold", () => {
  test("is the default, withholds even an ACT, and reports its evidence", async () => {
    const proposed = inspect();
    model.reply(callsReply(proposed));
    const completion = await openai.chat.completions.create({ model: "scripted", messages, ...governed() });
    const { receipt_id } = completion.memory_context.tool_advice.calls[0];
    const outcomes = { evaluated: 0, successes: 0, failures: 0, success_lower_bound: 0 };
    expect(completion.memory_context.tool_advice).toMatchObject({
      mode: "hold",
      authorization_granted: false,
      calls: [
        {
          choice_index: 0,
          tool_call_id: proposed.id,
          name: "inspect_service",
          verdict: "ACT",
          withheld: true,
          reasons: [{ code: "autonomy_earned", message: expect.any(String) }],
          evidence: { policy_key: "sandbox.inspect", action_key: "logs", context: { issue: "slow" }, outcomes },
        },
      ],
      held: [{ hold_id: receipt_id, receipt_id, tool_call: proposed, status: "pending" }],
      choices: [
        {
          index: 0,
          provider_finish_reason: "tool_calls",
          selection_contract: { requested: "auto", status: "satisfied" },
          completion_contract: { status: "reported_complete" },
        },
      ],
    });
    const content = `The gateway withheld a tool call: "inspect_service" is pending (hold ${receipt_id}).`;
    expect(completion.choices).toEqual([{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }]);
  });

  test("keeps each call in a receipt and a hold, for an approver to read", async () => {
    const approver = await admin.newKey({ principal: "finance-lead", roles: ["approver"] });
    const calls = threeVerdicts();
    const { advice, message } = await propose(gateway, callsReply(...calls));
    expect(advice.calls.map(({ verdict }) => verdict)).toEqual(["ACT", "ASK", "BLOCK"]);
    expect(message).not.toHaveProperty("tool_calls");
    for (const [at, status] of ["pending", "pending", "blocked"].entries()) {
      const { hold_id, receipt_id } = advice.held[at];
      expect((await approver.get(`/v1/approvals/${hold_id}`)).body).toMatchObject({ status, tool_call: calls[at] });
      expect((await approver.get(`/v1/receipts/${receipt_id}`)).body.tool_call).toEqual(calls[at]);
    }
  });

  test("keeps the model's own words", async () => {
    const { message } = await propose(gateway, messageReply({ content: "Let me look.", tool_calls: [inspect()] }));
    expect(message).toEqual({ role: "assistant", content: "Let me look." });
  });

  test.each([[null], [""], [" \n"], [[]]])(
    "leaves a message that is valid history, from content %j",
    async (content) => {
      const { message } = await propose(gateway, messageReply({ content, tool_calls: [inspect()] }));
      expect(message).toEqual({ role: "assistant", content: expect.stringContaining("withheld") });
      await openai.chat.completions.create({ model: "scripted", messages: [...messages, message], ...governed() });
      expect(model.requests[1].body.messages.at(-1)).toEqual(message);
    },
  );

  test("gives the OpenAI client's tool runner nothing to run", async () => {
    let runs = 0;
    const tools = TOOLS.map((tool) => ({ ...tool, function: { ...tool.function, function: () => ++runs } }));
    model.reply(callsReply(inspect()));
    const runner = openai.chat.completions.runTools({ model: "scripted", messages, ...governed(), tools });
    expect(await runner.finalContent()).toContain("withheld");
    expect([runs, model.requests.length]).toEqual([0, 1]);
  });
});

describe("annotate", () => {
  test("leaves calls of every verdict in place, runs none and grants nothing", async () => {
    const calls = threeVerdicts();
    const { advice, choice } = await propose(gateway, callsReply(...calls), annotate);
    expect(choice).toMatchObject({ finish_reason: "tool_calls", message: { content: null, tool_calls: calls } });
    expect(advice).toMatchObject({
      mode: "annotate",
      authorization_granted: false,
      held: [],
      calls: ["ACT", "ASK", "BLOCK"].map((verdict) => ({ verdict, withheld: false })),
    });
    expect(model.requests).toHaveLength(1);
    expect((await agent.post(`/v1/approvals/${advice.calls[0].receipt_id}/redeem`)).status).toBe(404);
  });

  test("withholds only the calls that break the selection", async () => {
    const kept = inspect();
    const { message, report, advice } = await propose(gateway, callsReply(toolCall("drop_service"), kept), annotate);
    expect(message.tool_calls).toEqual([kept]);
    expect(advice.calls.map(({ withheld }) => withheld)).toEqual([true, false]);
    expect(report.selection_contract.status).toBe("violated");
  });

  test("judges each choice by itself", async () => {
    const choices = ["tool_calls", "length", "content_filter"].map((reason, index) => ({
      ...finishing(reason).completion.choices[0],
      index,
    }));
    const { body, advice } = await propose(gateway, { completion: { choices } }, { ...annotate, n: 3 });
    expect(body.choices.map(({ message }) => "tool_calls" in message)).toEqual([true, false, false]);
    expect(advice.calls.map(({ choice_index }) => choice_index)).toEqual([0, 1, 2]);
    expect(
      advice.choices.map((each) => [each.index, each.provider_finish_reason, each.completion_contract.status]),
    ).toEqual([
      [0, "tool_calls", "reported_complete"],
      [1, "length", "incomplete"],
      [2, "content_filter", "filtered"],
    ]);
  });
});

describe("the selection contract", () => {
  const named = { type: "function", function: { name: "list_services" } };
  const asText = '<tool_call>{"name":"inspect_service","arguments":{}}</tool_call>';
  const inContent = messageReply({ content: asText, tool_calls: [] });

  test.each([
    ["auto with no call", "satisfied", "auto", textReply("Fine."), 0],
    ["none with no call", "satisfied", "none", textReply("Fine."), 0],
    ["required with one tool", "satisfied", "required", callsReply(inspect()), 1],
    ["required with the other tool", "satisfied", "required", callsReply(toolCall("list_services")), 1],
    ["a named tool that is called", "satisfied", named, callsReply(toolCall("list_services")), 1],
    ["none with a call", "violated", "none", callsReply(inspect()), 0],
    ["a named tool with another", "violated", named, callsReply(inspect()), 0],
    ["a named tool with text", "violated", named, textReply("Fine."), 0],
    ["required with text", "violated", "required", textReply("Fine."), 0],
    ["required with an empty list", "violated", "required", callsReply(), 0],
    ["required with a call left in the text", "violated", "required", inContent, 0],
    ["required with a tool not supplied", "violated", "required", callsReply(toolCall("drop_service")), 0],
  ])("of %s is %s", async (_name, status, tool_choice, reply, leaving) => {
    const { report, choice } = await propose(gateway, reply, { ...annotate, tool_choice });
    expect(report.selection_contract).toEqual({ requested: tool_choice, status });
    expect(choice.message.tool_calls?.length).toBe(leaving || undefined);
    expect(choice.finish_reason).toBe(leaving ? "tool_calls" : "stop");
    expect(model.requests[0].body.tool_choice).toEqual(tool_choice);
  });

  test("allows one call when parallel calls are off", async () => {
    expect((await propose(gateway, undefined, { parallel_tool_calls: false })).call.verdict).toBe("ACT");
  });

  test("never takes text for a call", async () => {
    const { advice, message } = await propose(gateway, inContent, annotate);
    expect([advice.calls, message]).toEqual([[], { role: "assistant", content: asText }]);
  });
});

describe("the completion contract", () => {
  test.each([
    ["stop", "reported_complete", "ACT", "stop"],
    ["tool_calls", "reported_complete", "ACT", "stop"],
    [undefined, "unverified", "ASK", "stop"],
    [null, "unverified", "ASK", "stop"],
    ["", "unverified", "ASK", "stop"],
    ["finished", "unverified", "ASK", "stop"],
    [7, "unverified", "ASK", "stop"],
    ["error", "incomplete", "ASK", "stop"],
    ["length", "incomplete", "ASK", "length"],
    ["content_filter", "filtered", "ASK", "content_filter"],
  ])("of finish reason %j is %s", async (reason, status, verdict, shown) => {
    const { report, call, choice } = await propose(gateway, finishing(reason));
    expect(report).toMatchObject({ provider_finish_reason: reason ?? null, completion_contract: { status } });
    expect([call.verdict, choice.finish_reason]).toEqual([verdict, shown]);
  });

  test.each([
    [{ max_tokens: 12 }, GOOD, ["completion_unverified"]],
    [{ max_completion_tokens: 12 }, GOOD, ["completion_unverified"]],
    [{ max_tokens: 13, max_completion_tokens: null }, GOOD, ["autonomy_earned"]],
    [{ max_tokens: 12 }, '{"service":"ap', ["completion_unverified", "arguments_invalid"]],
    [{ max_tokens: 12 }, "{}", ["completion_unverified", "arguments_invalid", "argument_mismatch"]],
  ])("doubts a finished call that used the whole token cap: %j, %s", async (cap, args, expected) => {
    const completion = { ...callsReply(inspect(args)).completion, usage: { completion_tokens: 12 } };
    expect((await propose(gateway, { completion }, cap)).codes).toEqual(expected);
  });

  test("proves nothing about the arguments", async () => {
    const { report, call } = await propose(gateway, callsReply(inspect('{"service":"ap')));
    expect([report.completion_contract.status, call.verdict]).toEqual(["reported_complete", "ASK"]);
    expect((await receiptOf(call)).tool_call.function.arguments).toBe('{"service":"ap');
  });
});

describe("a provider's habit", () => {
  const withArguments = (member, name = "inspect_service") => ({
    body: `{"choices":[{"finish_reason":"tool_calls","message":{"tool_calls":[
      {"id":"c1","type":"function","function":{"name":"${name}"${member}}}]}}]}`,
  });

  test.each([
    [GOOD, "autonomy_earned"],
    [`{"operation":"restart",${GOOD.slice(1)}`, "arguments_invalid"],
    [`{"account":9007199254740993,${GOOD.slice(1)}`, "number_inexact"],
  ])("of an object for arguments is judged as the text that leaves: %s", async (text, code) => {
    const { message, codes, call } = await propose(gateway, withArguments(`,"arguments":${text}`), annotate);
    expect([message.tool_calls[0].function.arguments, codes[0]]).toEqual([text, code]);
    expect((await receiptOf(call)).notes).toEqual([expect.stringContaining("serialised")]);
  });

  test.each(["", ',"arguments":""', ',"arguments":" "', ',"arguments":null'])(
    "of blank arguments is read as {}: '%s'",
    async (member) => {
      const { message, codes } = await propose(gateway, withArguments(member, "list_services"), annotate);
      expect([message.tool_calls[0].function.arguments, codes]).toEqual(["{}", ["unbound_tool"]]);
      expect((await propose(gateway, withArguments(member))).codes).toContain("arguments_invalid");
    },
  );

  test("of repeated, empty or missing ids gives each call its own id and receipt", async () => {
    const calls = ["c1", "c1", "", undefined].map((id) => inspect(GOOD, { id }));
    const { message, advice } = await propose(gateway, callsReply(...calls), annotate);
    const ids = message.tool_calls.map(({ id }) => id);
    expect(ids).toEqual(["c1", ...Array(3).fill(expect.stringMatching(/^[A-Za-z0-9]{9}$/))]);
    expect(advice.calls.map(({ tool_call_id }) => tool_call_id)).toEqual(ids);
    expect(new Set(advice.calls.map(({ receipt_id }) => receipt_id)).size).toBe(4);
    expect((await receiptOf(advice.calls[1])).notes).toEqual([expect.stringContaining('"c1"')]);
  });

  test("of a legacy function_call is governed like any call, unless it is blank", async () => {
    const function_call = { name: "inspect_service", arguments: GOOD };
    const reply = messageReply({ tool_calls: null, function_call });
    const held = await propose(gateway, reply);
    expect([held.call.verdict, Object.keys(held.message)]).toEqual(["ACT", ["role", "content"]]);
    expect((await propose(gateway, reply, annotate)).message.function_call).toEqual(function_call);
    const blank = await propose(gateway, messageReply({ content: "Hi", function_call: { name: "", arguments: "" } }));
    expect([blank.advice.calls, blank.message.content]).toEqual([[], "Hi"]);
  });

  test("of a custom call is withheld with a receipt, and one with no type is a function call", async () => {
    const custom = { id: "c1", type: "custom", custom: { name: "inspect_service", input: GOOD } };
    const reply = callsReply(custom, inspect(GOOD, { id: "c2", type: undefined }));
    const { advice, message } = await propose(gateway, reply, annotate);
    expect(advice.calls).toMatchObject([{ verdict: "ASK", withheld: true }, { verdict: "ACT" }]);
    expect(message.tool_calls).toEqual([inspect(GOOD, { id: "c2" })]);
    expect((await receiptOf(advice.calls[0])).tool_call).toEqual(custom);
  });

  test("of reasoning and thought signatures survives in the reply, the receipt and the released message", async () => {
    const signed = inspect(GOOD, { extra_content: { google: { thought_signature: "c2ln" } } });
    const said = { reasoning_content: "check logs", tool_calls: [signed] };
    expect((await propose(gateway, messageReply(said), annotate)).message).toMatchObject(said);

    const { advice, call } = await propose(gateway, messageReply(said));
    expect((await receiptOf(call)).tool_call).toEqual(signed);
    const [{ hold_id, call_digest }] = advice.held;
    const approver = await admin.newKey({ principal: "ops-lead", roles: ["approver"] });
    await approver.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
    expect((await agent.post(`/v1/approvals/${hold_id}/redeem`)).body.message).toMatchObject(said);
  });

  test("in history is forwarded as it is: nulls, reused ids and unknown fields", async () => {
    const signed = inspect(GOOD, { id: "c1", extra_content: { signature: "c2ln" } });
    const turn = [
      { role: "assistant", content: null, reasoning_content: "check logs", tool_calls: [signed] },
      { role: "tool", tool_call_id: "c1", content: "ok" },
    ];
    const history = [...messages, ...turn, ...turn, { role: "assistant", content: "ok", tool_calls: null }];
    expect((await propose(gateway, undefined, { messages: history, tool_choice: null })).call.verdict).toBe("ACT");
    expect(model.requests[0].body.messages).toEqual(history);
  });
});

test("calls made elsewhere are judged by the same code, with no model and no completion doubts", async () => {
  const { tools, tool_advice } = governed();
  const { body } = await agent.post("/v1/tool-calls/assess", { tools, tool_advice, tool_calls: threeVerdicts() });
  expect(body.calls.map(({ verdict }) => verdict)).toEqual(["ACT", "ASK", "BLOCK"]);
  expect([body.held.length, body.authorization_granted, model.requests]).toEqual([3, false, []]);
  expect((await receiptOf(body.calls[2])).verdict).toBe("BLOCK");
});

test("a call made elsewhere is refused if some parser would read other arguments in it", async () => {
  const { tools, tool_advice } = governed();
  const call = inspect();
  call.function.Arguments = '{"operation":"delete"}';
  const { status, body } = await agent.post("/v1/tool-calls/assess", { tools, tool_advice, tool_calls: [call] });
  expect([status, body.error.details[0].pointer]).toEqual([422, "/tool_calls/0/function/Arguments"]);
});

test("a tool with no arguments is bound with no target, to an action that accepts none", async () => {
  await setUpPolicy(admin, { policy_key: "listing", action: { ...TRUSTED, target: "*" } });
  const tools = [tool("list_services", { type: "object", properties: {}, additionalProperties: false })];
  const judge = (policy_key) => {
    const tool_advice = { bindings: { list_services: { policy_key, action_key: "logs" } } };
    return propose(gateway, callsReply(toolCall("list_services")), { tools, tool_advice });
  };
  expect((await judge("listing")).codes).toEqual(["rule_act", "autonomy_earned"]);
  expect((await judge("sandbox.inspect")).codes).toContain("target_mismatch");
});
