import { describe, expect, test } from "vitest";
import { deltaChunk, messageReply, toolCall } from "../../src/testing/index.ts";
import { openGateway } from "../support/gateway.ts";
import { adviceOf, callsOf, PROFILES, redeem, TOOLS, useDesk, vote } from "./desk.ts";

const pinned = {
  bindings: {
    trade: { policy_key: "desk", verdict: "block" },
    lookup: { policy_key: "desk", verdict: "act" },
    confirm: { policy_key: "desk", verdict: "ask" },
    send: {
      policy_key: "mail",
      verdict: "act",
      target_argument: "to",
      fixed_arguments: { currency: "EUR" },
      parameters: { type: "object", properties: { amount: { maximum: 10 } } },
    },
    restart: { policy_key: "ops" },
  },
};
const desk = await useDesk({ profiles: { ...PROFILES, pinned, astray: { ...pinned, collection_id: "col_gone" } } });
const { gateway } = desk;
const toolsNamed = (...names) => names.map((name) => ({ type: "function", function: { name } }));
const codes = ({ reasons }) => reasons.map(({ code }) => code);

describe("enforce", () => {
  test("a choice whose calls are all ACT keeps them", async () => {
    const reply = await desk.ask(await desk.agent(), ["read", "read"]);
    expect(callsOf(reply)).toHaveLength(2);
    expect(reply.body.choices[0].finish_reason).toBe("tool_calls");
    expect(adviceOf(reply)).toMatchObject({ mode: "enforce", authorization_granted: false, held: [] });
  });

  test("one ASK holds all the calls of its choice, and says why the ACT is held", async () => {
    const reply = await desk.ask(await desk.agent(), ["read", "pay"]);
    expect(callsOf(reply)).toBeUndefined();
    const { held } = adviceOf(reply);
    expect(held.map(({ status }) => status)).toEqual(["pending", "pending"]);
    const [read, pay] = await Promise.all(held.map(desk.read));
    expect(codes(read)).toContain("held_with_choice");
    expect(read.choice_id).toBe(pay.choice_id);
  });

  test("one BLOCK blocks them all", async () => {
    const reply = await desk.ask(await desk.agent(), ["read", "pay", "wipe"]);
    expect(adviceOf(reply).held.map(({ status }) => status)).toEqual(["blocked", "blocked", "blocked"]);
  });

  test("choices are decided apart", async () => {
    const choice = (name, index) => ({
      ...messageReply({ tool_calls: [toolCall(name)] }).completion.choices[0],
      index,
    });
    gateway.model.reply({ completion: { choices: [choice("read", 0), choice("wipe", 1)] } });
    const reply = await (await desk.agent()).chat({ tools: TOOLS, n: 2 });
    expect(reply.body.choices.map(({ message }) => message.tool_calls?.length)).toEqual([1, undefined]);
  });

  test.each([
    ["a required call", { tool_choice: "required" }],
    ["a named call", { tool_choice: { type: "function", function: { name: "pay" } } }],
    ["structured output", { response_format: { type: "json_object" } }],
    ["a required call in a stream", { tool_choice: "required", stream: true }],
  ])("holding %s is a 403 that names the hold", async (_what, fields) => {
    const agent = await desk.agent();
    const reply = await desk.ask(agent, "pay", fields);
    const [hold] = await desk.pending(agent);
    expect([reply.status, reply.body.error.code]).toEqual([403, "tool_call_held"]);
    expect(reply.body.error.message).toContain(hold.id);
    expect(reply.headers.get("x-should-retry")).toBe("false");
  });

  test("that 403 replays under its idempotency key", async () => {
    const agent = await desk.agent();
    const options = { headers: { "idempotency-key": "forced" } };
    const first = await desk.ask(agent, "pay", { tool_choice: "required" }, options);
    const again = await desk.ask(agent, "read", { tool_choice: "required" }, options);
    expect([again.status, again.body.error.message]).toEqual([403, first.body.error.message]);
    expect(again.headers.get("x-idempotent-replay")).toBe("true");
  });
});

test("a hold profile lets nothing out, and an annotate profile lets even a BLOCK out", async () => {
  expect(callsOf(await desk.ask(await desk.agent("hold"), "read"))).toBeUndefined();
  const watched = await desk.ask(await desk.agent("annotate"), "wipe");
  expect(callsOf(watched)).toHaveLength(1);
  expect(adviceOf(watched).calls[0]).toMatchObject({ verdict: "BLOCK", withheld: false });
});

describe("bindings", () => {
  const judged = async (name, args, fields = {}) => {
    const reply = await desk.ask(await desk.agent("pinned"), toolCall(name, args), {
      tools: toolsNamed(name),
      ...fields,
    });
    return adviceOf(reply).calls[0];
  };

  test.each([
    ["lookup", "ACT"],
    ["confirm", "ASK"],
    ["trade", "BLOCK"],
  ])("the verdict pinned to %s needs no Rego and no policy record", async (name, verdict) => {
    expect((await judged(name, {})).verdict).toBe(verdict);
  });

  test.each([
    ["other arguments are left to the rules", { to: "a", currency: "EUR", note: "x" }, undefined],
    ["a fixed argument must match", { to: "a", currency: "USD" }, "argument_mismatch"],
    ["the target must be there", { currency: "EUR" }, "argument_mismatch"],
    ["the operator's schema is checked too", { to: "a", currency: "EUR", amount: 11 }, "arguments_invalid"],
  ])("%s", async (_what, args, doubt) => {
    const call = await judged("send", args);
    expect(call.verdict).toBe(doubt ? "ASK" : "ACT");
    if (doubt) expect(codes(call)).toEqual([doubt]);
  });

  test("a tool that the profile does not bind is a doubt", async () => {
    expect(codes(await judged("read", {}))).toEqual(["unbound_tool"]);
  });

  test("a profile whose collection is gone lets nothing through", async () => {
    const reply = await desk.ask(await desk.agent("astray"), "lookup", { tools: toolsNamed("lookup") });
    expect(codes(adviceOf(reply).calls[0])).toEqual(["advice_error"]);
  });

  test("the record read is the default collection's shared one, whatever the request says", async () => {
    const actions = { restart: { target: "*", risk_tier: "low", autonomy_allowed: true, minimum_evaluated: 0 } };
    const lenient = { actions: { restart: { ...actions.restart, minimum_success_lower_bound: 0 } } };
    const { id: collection_id } = (await gateway.admin.post("/v1/collections", { name: "own" })).body;
    const setup = (scope) =>
      gateway.admin.post("/v1/learning/policies/ops/setup", { ...scope, configuration: lenient });
    await setup({ collection_id, user_id: "*" });
    await setup({ user_id: "user-1" });
    expect((await judged("restart", {}, { collection_id })).verdict).toBe("ASK");
    expect((await judged("restart", {}, { user_id: "user-1" })).verdict).toBe("ASK");
    await setup({ user_id: "*" });
    expect((await judged("restart", {}, { collection_id, user_id: "user-1" })).verdict).toBe("ACT");
  });
});

describe("the contract", () => {
  test("a request may have no tools, and name an agent and a run", async () => {
    const reply = await (await desk.agent()).chat({ agent_id: "a", run_id: "r" });
    expect(reply.status).toBe(200);
    expect(adviceOf(reply).calls).toEqual([]);
  });

  test("a call made with no tools supplied does not leave", async () => {
    const reply = await desk.ask(await desk.agent(), "read", { tools: undefined });
    expect(adviceOf(reply).held[0].status).toBe("blocked");
  });

  test("the checks on tools and tool_choice apply", async () => {
    const reply = await (await desk.agent()).chat({ tools: [...TOOLS, TOOLS[0]], tool_choice: "any", functions: [] });
    const pointers = reply.body.error.details.map(({ pointer }) => pointer);
    expect(pointers).toEqual(["/tool_choice", "/tools/6/function/name", "/functions"]);
    expect(gateway.model.requests).toEqual([]);
  });

  test("tool_advice cannot replace the profile", async () => {
    const reply = await (await desk.agent()).chat({ tools: TOOLS, tool_advice: { mode: "annotate", bindings: {} } });
    expect([reply.status, reply.body.error.code]).toEqual([400, "advice_not_allowed"]);
  });

  test("an invalid schema in a profile stops start-up", async () => {
    const profiles = { bad: { bindings: { pay: { policy_key: "desk", parameters: { type: "money" } } } } };
    await expect(openGateway({ profiles })).rejects.toThrow(/profiles\.bad\.bindings\.pay\.parameters/);
  });
});

test("input that many calls would each repeat is refused once it passes the limit", async () => {
  const reply = await desk.ask(await desk.agent(), Array(500).fill("read"), {
    metadata: { note: "x".repeat(4_000_000) },
  });
  expect([reply.status, reply.body.error.code]).toEqual([413, "limit_exceeded"]);
  expect(reply.body.error.message).toContain("limits.input_characters");
});

describe("streams", () => {
  test("text arrives while the model is still writing, and no part of a held call ever does", async () => {
    let finish = () => {};
    const finished = new Promise((resolve) => {
      finish = resolve;
    });
    const event = (...parts) => `data: ${JSON.stringify(deltaChunk(...parts))}\n\n`;
    async function* body() {
      yield event({ content: "Paying now." });
      yield event({ tool_calls: [{ index: 0, ...toolCall("pay", '{"amount":') }] });
      await finished;
      yield event({ tool_calls: [{ index: 0, function: { arguments: "31337}" } }] }, "tool_calls");
    }
    gateway.model.reply({ body: body() });
    const request = { model: "scripted", messages: [], tools: TOOLS, stream: true };
    const response = await (await desk.agent()).fetch("POST", "/v1/chat/completions", request);
    let text = "";
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
      text += piece;
      if (text.includes("Paying now.")) finish();
    }
    const chunks = text.match(/^data: \{.*/gm).map((line) => JSON.parse(line.slice(6)));
    expect(JSON.stringify(chunks.map(({ choices }) => choices))).not.toMatch(/tool_calls|amount|31337/);
    expect(chunks.at(-1).memory_context.tool_advice.held[0].tool_call.function.arguments).toBe('{"amount":31337}');
  });
});

describe("joining", () => {
  const holdIds = (reply) => adviceOf(reply).held.map(({ hold_id }) => hold_id);

  test("retries of one call, even at once, share a hold and each get a receipt", async () => {
    const agent = await desk.agent();
    const replies = await Promise.all([1, 2, 3, 4].map(() => desk.ask(agent, "pay")));
    expect(new Set(replies.flatMap(holdIds)).size).toBe(1);
    expect(new Set(replies.map((reply) => adviceOf(reply).calls[0].receipt_id)).size).toBe(4);
  });

  test("many calls at once, from two principals, share a hold only with their own retries", async () => {
    const agents = [await desk.agent(), await desk.agent()];
    const ask = (_, at) => desk.ask(agents[at % 2], toolCall("pay", { amount: at % 5 }));
    const replies = await Promise.all(Array.from({ length: 40 }, ask));
    const held = replies.map((reply, at) => ({ agent: at % 2, ...adviceOf(reply).held[0] }));
    const distinct = (name) => new Set(held.map(name)).size;
    const calls = distinct(({ agent, call_digest }) => agent + call_digest);
    expect(distinct(({ hold_id }) => hold_id)).toBe(calls);
    expect(distinct(({ agent, call_digest, hold_id }) => agent + call_digest + hold_id)).toBe(calls);
  });

  test("asking again after an approval releases the call, once", async () => {
    const { agent, hold } = await desk.approved();
    const replies = await Promise.all([1, 2, 3, 4].map(() => desk.ask(agent, "pay")));
    expect(replies.filter(callsOf)).toHaveLength(1);
    expect(adviceOf(replies.find(callsOf)).calls[0]).toMatchObject({ withheld: false, hold_id: hold.hold_id });
    expect(adviceOf(await desk.ask(agent, "pay")).held[0].status).toBe("pending");
  });

  test("asking again releases a hold that met the stricter terms found at an earlier release", async () => {
    const { agent, hold } = await desk.approved("wire");
    await desk.underRules("tightened", async () => {
      expect((await redeem(agent, hold)).status).toBe(409);
      await vote(await desk.approver(), hold);
      expect(callsOf(await desk.ask(agent, "wire"))).toHaveLength(1);
    });
  });

  test("two identical calls in one choice need two approvals", async () => {
    const { agent, hold } = await desk.approved(["pay", "pay"]);
    const reply = await desk.ask(agent, ["pay", "pay"]);
    expect(callsOf(reply)).toBeUndefined();
    expect(adviceOf(reply).held).toMatchObject([{ hold_id: hold.hold_id, status: "approved" }, { status: "pending" }]);
  });

  test.each([
    ["other arguments", toolCall("pay", { amount: 6 }), {}],
    ["another end user", "pay", { user_id: "user-2" }],
    ["stricter terms", "pay", { metadata: { terms: [{ quorum: 2 }] } }],
    ["rules that fail on its request", "pay", { metadata: { terms: [{ quorum: 0 }] } }],
    ["a choice that is blocked", ["pay", "wipe"], {}],
  ])("a call with %s does not use the approval", async (_what, calls, fields) => {
    const { agent, hold } = await desk.approved();
    expect(holdIds(await desk.ask(agent, calls, fields))).not.toContain(hold.hold_id);
    expect((await desk.read(hold)).status).toBe("approved");
  });

  test("another principal and hold mode join nothing", async () => {
    const { hold } = await desk.hold();
    expect(holdIds(await desk.ask(await desk.agent(), "pay"))).not.toContain(hold.hold_id);
    const apart = await desk.hold("pay", {}, "hold");
    expect(holdIds(await desk.ask(apart.agent, "pay"))).not.toContain(apart.hold.hold_id);
  });
});

describe("assess", () => {
  const assess = (agent, tool_calls, fields = {}) =>
    agent.post("/v1/tool-calls/assess", { tools: TOOLS, tool_calls, ...fields });

  test("calls made elsewhere get verdicts, receipts and holds, with no model and no completion doubt", async () => {
    const agent = await desk.agent();
    expect((await assess(agent, [toolCall("read")])).body.calls).toMatchObject([{ verdict: "ACT", withheld: false }]);
    const { body } = await assess(agent, [toolCall("pay")], { messages: [{ role: "user", content: "Pay it" }] });
    expect(await desk.read(body.held[0])).toMatchObject({ status: "pending", last_user_message: "Pay it" });
    expect((await gateway.admin.get(`/v1/receipts/${body.calls[0].receipt_id}`)).body.verdict).toBe("ASK");
    expect(gateway.model.requests).toEqual([]);
  });

  test("with no profile it takes tool_advice, and with neither every call is unbound", async () => {
    const bindings = { pay: { policy_key: "none", action_key: "pay", target_argument: "amount" } };
    const advised = await assess(gateway.agent, [toolCall("pay", { amount: 1 })], { tool_advice: { bindings } });
    expect(codes(advised.body.calls[0])).toContain("policy_not_found");
    const bare = await assess(gateway.agent, [toolCall("read")]);
    expect(bare.body.calls[0]).toMatchObject({ verdict: "ASK", withheld: true });
  });

  test("a repeated key in arguments given as an object is judged, not lost", async () => {
    const call = '{"id":"c","function":{"name":"read","arguments":{"amount":1,"amount":2}}}';
    const body = `{"tools":${JSON.stringify(TOOLS)},"tool_calls":[${call}]}`;
    const reply = await (await desk.agent()).post("/v1/tool-calls/assess", body);
    expect(codes(reply.body.calls[0])).toEqual(["arguments_invalid"]);
  });
});

test("a key whose profile is gone is refused", async () => {
  const agent = await desk.agent("pinned");
  await gateway.restart({ profiles: PROFILES });
  const reply = await agent.chat();
  expect([reply.status, reply.body.error.code]).toEqual([403, "profile_missing"]);
});

test("a token cap that is no number is no cap", async () => {
  expect(callsOf(await desk.ask(await desk.agent(), "read", { max_tokens: { toString: 1 } }))).toHaveLength(1);
});

test("a call takes an outcome whatever its tool is named", async () => {
  const tools = [{ function: { name: "a\0b" } }];
  const [{ receipt_id }] = adviceOf(await desk.ask(await desk.agent("annotate"), "a\0b", { tools })).calls;
  const reporter = await gateway.admin.newKey({ principal: "name-reporter", roles: ["reporter"] });
  expect((await reporter.post(`/v1/learning/decisions/${receipt_id}/outcomes`, { success: true })).status).toBe(200);
});
