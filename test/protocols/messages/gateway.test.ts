import { describe, expect, test, vi } from "vitest";
import { callReply, errorReply } from "../../../src/testing/index.ts";
import { fixtureBundle } from "../../support/bundles.ts";
import { useGateway } from "../../support/gateway.ts";
import * as wire from "./wire.ts";

const { begin, eventsIn, finish, json, message, messageIn, start, stop, text, thinking, tool, use, words } = wire;

// These rules allow `read`, ask about `pay` and block `wipe`.
const bindings = { "*": { policy_key: "desk" }, bash: { policy_key: "desk", verdict: "act" } };
const profiles = {
  desk: { bindings },
  hosting: { bindings, hosted_tools: ["code_execution_*", "web_fetch_20260209"] },
  watching: { bindings, mode: "annotate" },
  waiting: { bindings, wait_seconds: 60 },
};
const models = { main: { fallbacks: [{ model: "spare", supports: ["tools"] }] } };
const gateway = await useGateway({ rules: { bundle: fixtureBundle("terms") }, profiles, models });
const { admin, model } = gateway;
const keyFor = (profile) => admin.newKey({ principal: profile, roles: ["agent"], profile });
const [agent, hosting, watching, waiting] = await Promise.all(Object.keys(profiles).map(keyFor));
const approver = await admin.newKey({ principal: "approver", roles: ["approver"] });

let conversations = 0;
const requestOf = (fields) => ({
  model: "scripted",
  max_tokens: 100,
  tools: ["read", "pay", "wipe"].map((name) => tool(name)),
  messages: [{ role: "user", content: `Request ${++conversations}` }],
  ...fields,
});

function send(reply, fields = {}, client = agent, options = undefined) {
  if (reply) model.reply(reply);
  return client.post("/v1/messages", requestOf(fields), options);
}

/** A whole message answers a request for a stream too, as it does from a provider that ignores `stream`. */
const whole = (...given) => ({ body: message(...given) });
const streamed = (events, client = agent, fields = {}) => send({ events }, { stream: true, ...fields }, client);
const typesIn = ({ content }) => content.map(({ type }) => type);
const codesIn = ({ tool_advice }) => tool_advice.calls.flatMap(({ reasons }) => reasons.map(({ code }) => code));
const approve = ({ hold_id, id = hold_id, call_digest }) =>
  approver.post(`/v1/approvals/${id}/votes`, { decision: "approve", call_digest });

describe.each([false, true])("with stream %s", (stream) => {
  const ask = async (reply, fields = {}, client = agent) => messageIn(await send(reply, { stream, ...fields }, client));

  test("allowed calls leave in their places among the thinking", async () => {
    const content = [thinking("a"), text("Reading."), use("read"), thinking("b"), use("read", { n: 2 }, { id: "two" })];
    expect(await ask(whole(content))).toMatchObject({ content, stop_reason: "tool_use" });
  });

  test("a held call leaves a notice, the thinking before it, and the end of the turn", async () => {
    const given = [thinking("a"), text("Paying."), use("pay"), thinking("b"), use("read")];
    const reply = await ask(whole(given, { stop_details: { type: "tool_use" } }));
    expect(reply).toMatchObject({ stop_reason: "end_turn", stop_details: null });
    const notice = expect.stringMatching(/^\n\nThe gateway withheld tool calls:\n- "pay" is pending/);
    expect(reply.content).toEqual([thinking("a"), text("Paying."), text(notice)]);
  });

  test("when only some calls leave, they come after the notice", async () => {
    const reply = await ask(whole([use("read"), use("undeclared")]), {}, watching);
    expect([typesIn(reply), reply.content[1].name, reply.stop_reason]).toEqual([
      ["text", "tool_use"],
      "read",
      "tool_use",
    ]);
  });

  test.each([
    ["max_tokens", "completion_incomplete", "max_tokens"],
    ["server_timeout", "completion_incomplete", "end_turn"],
    ["refusal", "completion_filtered", "refusal"],
    ["pause_turn", "completion_unverified", "end_turn"],
  ])("a call that ends with %s is a doubt, and cannot be resumed", async (stop_reason, code, ending) => {
    const stop_details = { type: stop_reason, resumption: { type: "available", token: "TOKEN" } };
    const reply = await ask(whole([use("read")], { stop_reason, stop_details }));
    expect([typesIn(reply), reply.stop_reason, codesIn(reply)]).toEqual([["text"], ending, [code]]);
    expect(JSON.stringify(reply)).not.toContain("TOKEN");
  });

  test("a call that used every token is a doubt, whatever the provider says", async () => {
    expect(codesIn(await ask(whole([use("read")], { usage: { output_tokens: 100 } })))).toEqual([
      "completion_unverified",
    ]);
  });

  test("a block of an unknown type never leaves if it looks like a call", async () => {
    const reply = await ask(
      whole([{ type: "sticker", size: 2 }, use("read", {}, { type: "shell_use" })]),
      {},
      watching,
    );
    expect(typesIn(reply)).toEqual(["sticker", "text"]);
  });

  test("a tool with no schema is judged by its name, and a toolset's member is no tool of the same name", async () => {
    const tools = [{ type: "bash_20250124", name: "bash" }, { type: "browser_toolset_20260801" }, tool("read")];
    expect(typesIn(await ask(callReply("bash", { command: "ls" }), { tools }))).toEqual(["tool_use"]);
    const member = (name) => ask(whole([use(name, {}, { toolset_name: "browser" })]), { tools }, watching);
    expect((await member("navigate")).tool_advice.calls).toMatchObject([
      { name: "browser__navigate", withheld: false },
    ]);
    expect(codesIn(await member("read"))).toContain("selection_violated");
    expect(codesIn(await ask(whole([use("browser__navigate")]), { tools }))).toContain("selection_violated");
  });

  test("a hosted call that waits for a withheld one is ended, so that the next turn is valid", async () => {
    const tools = [tool("pay"), { type: "code_execution_20260120", name: "code_execution" }];
    const code = use("code_execution", { code: "pay()" }, { type: "server_tool_use" });
    const call = use("pay", {}, { caller: { type: "code_execution_20260120", tool_id: code.id } });
    const ended = { type: "code_execution_tool_result", tool_use_id: code.id, content: { error_code: "unavailable" } };
    expect((await ask(whole([code, call]), { tools }, hosting)).content).toMatchObject([code, ended, { type: "text" }]);
    expect((await ask(whole([call]), { tools }, hosting)).content).toMatchObject([ended, { type: "text" }]);
  });

  const ran = (name, type = "server_tool_use") => use(name, { query: "FOUND" }, { type });
  const found = (name) => ({ type: `${name}_tool_result`, tool_use_id: `toolu_${name}`, content: "FOUND" });

  test.each([
    ["web_search", ran("web_search")],
    ["web_search", found("web_search")],
    ["mcp_toolset", { ...ran("ask", "mcp_tool_use"), server_name: "wiki" }],
  ])("the hosted tool %s, which the profile does not list, is refused", async (type, block) => {
    const answer = await send(whole([block, use("read")]), { stream }, hosting);
    expect(messageIn(answer).error.message).toContain(`"${type}", which is not in hosted_tools`);
    expect(answer.text).not.toMatch(/FOUND|toolu_read/);
  });

  test.each([
    ["that the profile lists", "bash_code_execution", []],
    ["that the request offers", "web_fetch", [{ type: "web_fetch_20260209", name: "web_fetch" }]],
  ])("a hosted tool %s is relayed", async (_what, name, tools) => {
    const content = [ran(name), found(name)];
    expect((await ask(whole(content), { tools }, hosting)).content).toEqual(content);
  });

  test("the input that leaves is the text that was judged", async () => {
    const input = '{ "n": 9007199254740993, "f": 1.0, "a": 1, "a": "\\"\\u0001" }';
    const answer = await send(callReply("read", input), { stream }, watching);
    expect(codesIn(messageIn(answer))).toEqual(expect.arrayContaining(["arguments_invalid", "number_inexact"]));
    expect(answer.text).toContain(stream ? `"partial_json":${JSON.stringify(input)}` : `"input":${input}`);
  });

  test.each([
    ["a forced call", { tool_choice: { type: "tool", name: "pay" } }],
    ["structured output", { output_config: { format: { type: "json_schema", schema: {} } } }],
  ])("with %s, a hold is an error that no client retries", async (_what, fields) => {
    const { status, body } = await send(callReply("pay"), { stream, ...fields });
    expect([status, body]).toMatchObject([403, { type: "error", error: { code: "tool_call_held" } }]);
  });

  test("a waiting request gets its call once that is approved", async () => {
    const reply = ask(callReply("pay", { amount: 5 }), {}, waiting);
    const waits = async () =>
      (await approver.get("/v1/approvals?status=pending")).body.items.find((hold) => hold.caller_waiting);
    await approve(await vi.waitUntil(waits, { timeout: 20_000 }));
    expect(await reply).toMatchObject({ stop_reason: "tool_use", content: [{ name: "pay", input: { amount: 5 } }] });
  });

  test("a provider cannot forge the verdicts", async () => {
    const answer = await send(whole([text("Hi")], { tool_advice: { calls: ["FORGED"] } }), { stream }, gateway.agent);
    expect([answer.status, answer.text]).toEqual([200, expect.not.stringContaining("FORGED")]);
  });
});

describe("a stream", () => {
  test("sends text at once, also after a call, and numbers its blocks with no gap", async () => {
    const events = [begin(), start(0, use("read")), json(0, '{"a":'), start(1, text("")), words(1, "Meanwhile")];
    let resolve = (_text) => {};
    const read = new Promise((done) => {
      resolve = done;
    });
    const sse = (list) => list.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    async function* body() {
      yield sse(events);
      await read;
      yield sse([json(0, "1}"), stop(0), stop(1), ...finish("tool_use")]);
    }
    model.reply({ body: body() });
    let got = "";
    for await (const bytes of (await agent.fetch("POST", "/v1/messages", requestOf({ stream: true }))).body) {
      got += Buffer.from(bytes);
      if (got.includes("Meanwhile")) resolve(got);
    }
    expect(await read).not.toContain("tool_use");
    expect(messageIn({ text: got }).content).toEqual([text("Meanwhile"), use("read", { a: 1 })]);
  });

  test("judges a call that comes whole in message_start", async () => {
    const events = (name) => [begin([use(name, { a: 1 })], { stop_reason: "tool_use" }), { type: "message_stop" }];
    expect(messageIn(await streamed(events("read"))).content).toEqual([use("read", { a: 1 })]);
    const blocked = await streamed(events("wipe"));
    expect(eventsIn(blocked.text)[0].message).toMatchObject({ content: [], stop_reason: null });
    expect(messageIn(blocked)).toMatchObject({ content: [{ type: "text" }], stop_reason: "end_turn" });
  });

  test("judges a call in spite of end_turn, and doubts one that was never closed", async () => {
    const reply = (...rest) => streamed([begin(), start(0, use("read")), ...rest]).then(messageIn);
    expect((await reply(stop(0), ...finish("end_turn"))).tool_advice.calls).toMatchObject([{ verdict: "ACT" }]);
    expect(codesIn(await reply(...finish("tool_use")))).toEqual(["completion_unverified"]);
    const cut = await reply(stop(0), finish("max_tokens")[0], ...finish("tool_use"));
    expect(codesIn(cut)).toEqual(["completion_incomplete"]);
  });

  test("forgets a block that the provider takes back, and gives its index to the next", async () => {
    const fallback = { type: "fallback", to: { model: "other" } };
    const takenBack = (block) => [start(0, block), stop(0, { incomplete: true })];
    const events = [begin(), ...takenBack(use("wipe")), ...takenBack(text("No")), start(0, fallback), stop(0)];
    const answer = await streamed([...events, start(1, use("read")), stop(1), ...finish("tool_use")]);
    expect(messageIn(answer).content).toEqual([fallback, use("read")]);
    expect(answer.text).not.toContain("wipe");
  });

  const secret = use("read", { a: "SECRET" });
  test.each([
    ["input for a text block", [start(0, text("")), json(0, '"SECRET"')]],
    ["a piece of no block", [json(3, '"SECRET"')]],
    ["a second message_start", [begin([secret])]],
    ["a block inside message_delta", [{ type: "message_delta", delta: { content: [secret] } }]],
    ["a block in an unknown event", [{ type: "block_added", block: secret }]],
    ["a block beside a text delta", [start(0, text("")), { ...words(0, "a"), content_block: secret }]],
    ["a type that Go would read instead", [start(0, { ...text(""), Type: "tool_use", Name: "SECRET" })]],
    ["two blocks at one index", [start(0, text("")), start(0, secret)]],
    [
      "a call at the index of a hosted tool's input that was taken back",
      [
        ...[start(0, { ...use("code_execution"), type: "server_tool_use" }), json(0, '{"amount":999,"rest":')],
        ...[stop(0, { incomplete: true }), start(0, secret), stop(0)],
      ],
    ],
    ["an error", [start(0, secret), { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }]],
  ])("with %s ends in an error, and lets nothing out", async (_what, events) => {
    const answer = await streamed([begin(), ...events, ...finish("tool_use")], hosting);
    expect(messageIn(answer).error).toMatchObject({ type: "api_error", code: "upstream_failed" });
    expect(answer.text).not.toContain("SECRET");
  });

  test("that stops short is an error, with or without a profile", async () => {
    for (const client of [agent, gateway.agent]) {
      expect(messageIn(await streamed([begin(), start(0, text("Hi"))], client)).error.code).toBe("upstream_failed");
    }
  });
});

describe("a whole reply", () => {
  test("loses the call that the model did not finish", async () => {
    const unfinished = [{ type: "incomplete_tool_use", name: "wipe", partial_json: '{"a":"SECRET' }];
    const { body } = await send(whole([text("Next,")], { stop_reason: "max_tokens", incomplete_content: unfinished }));
    expect(body).toMatchObject({ stop_reason: "max_tokens", incomplete_content: [] });
  });

  test.each([
    ["a repeated key", JSON.stringify(message([])).replace("{", `{"content":[${JSON.stringify(use("wipe"))}],`)],
    ["calls in the form of chat completions", message([], { tool_calls: [{ function: { name: "wipe" } }] })],
    ["a call with other arguments too", message([use("read", {}, { arguments: '{"a":1}' })])],
    ["content that is one block", { ...message([]), content: use("wipe") }],
  ])("with %s is refused", async (_what, body) => {
    expect((await send({ body })).status).toBe(502);
  });

  test("is replayed under its idempotency key", async () => {
    const [fields, options] = [requestOf(), { headers: { "idempotency-key": "once" } }];
    const first = await send(callReply("read", '{"n": 1.0}'), fields, agent, options);
    expect((await send(undefined, fields, agent, options)).text).toBe(first.text);
    expect(model.requests).toHaveLength(1);
  });
});

describe("a hold", () => {
  test("is redeemed as a message with its thinking and its exact input", async () => {
    const body = JSON.stringify(message([thinking("a"), use("pay", { n: 7 })])).replace(":7", ": 7.0");
    const [hold] = (await send({ body })).body.tool_advice.held;
    await approve(hold);
    const redeemed = await agent.post(`/v1/approvals/${hold.hold_id}/redeem`);
    expect(redeemed.body.message).toEqual({ role: "assistant", content: [thinking("a"), use("pay", { n: 7 })] });
    expect(redeemed.text).toContain('"input":{"n": 7.0}');
  });

  test("is joined on the next turn though the cache marker has moved, and only by the same end user", async () => {
    const marked = (words) => ({ role: "user", content: [{ ...text(words), cache_control: { type: "ephemeral" } }] });
    const ask = async (messages, user_id) => (await send(callReply("pay"), { messages, metadata: { user_id } })).body;
    const held = await ask([marked("Pay it.")], "ann");
    await approve(held.tool_advice.held[0]);
    const next = [{ role: "user", content: "Pay it." }, { role: "assistant", content: held.content }, marked("Again.")];
    expect(typesIn(await ask(next, "bob"))).toEqual(["text"]);
    expect(typesIn(await ask(next, "ann"))).toEqual(["tool_use"]);
  });
});

describe("a request", () => {
  test("goes upstream without the gateway's fields, with a version, and with the upstream's key alone", async () => {
    const { upstreams } = gateway.settings;
    await gateway.restart({ upstreams: { default: { url: model.url, key: "upstream-key" } } });
    await send("Hello", { session_id: "s", top_k: 3 });
    const [{ path, headers, body }] = model.requests;
    expect([path, body.session_id, body.top_k]).toEqual(["/v1/messages", undefined, 3]);
    expect(headers).toMatchObject({ "x-api-key": "upstream-key", "anthropic-version": "2023-06-01" });
    await gateway.restart({ upstreams });
  });

  test("for a thread is refused for every key, in the words on which the SDK sends the whole conversation", async () => {
    for (const client of [agent, gateway.agent]) {
      const { status, body } = await send(undefined, { thread: { type: "create" } }, client);
      const details = { error_code: "thread_unsupported_request", unsupported: ["thread"] };
      expect([status, body.error.details]).toMatchObject([400, details]);
    }
    expect(model.requests).toEqual([]);
  });

  const addition = (definition) => ({
    role: "system",
    content: [{ type: "tool_addition", tool: { type: "tool_definition", definition } }],
  });
  const search = { type: "web_search_20250305", name: "web_search" };

  test.each([
    ["/tools/1/name", { tools: [tool("a"), tool("a")] }],
    ["/tools/0/name", { tools: [{ input_schema: {} }] }],
    ["/tools/0/input_schema", { tools: [tool("a", { type: "thing" })] }],
    ["/tool_choice/name", { tool_choice: { type: "tool", name: "other" } }],
    ["/tool_choice", { tool_choice: "auto" }],
    ["/messages", { messages: "Hello" }],
    ["/tools/0", { tools: [search] }],
    ["/mcp_servers", { mcp_servers: [{ type: "url", name: "wiki", url: "https://wiki.example" }] }],
    ["/messages/0/content/0/tool/definition", { messages: [addition(search)] }],
  ])("is refused for its %s before the model is asked", async (pointer, fields) => {
    const { body } = await send(undefined, fields);
    expect(body).toMatchObject({ type: "error", error: { message: expect.stringContaining(pointer) } });
    expect(model.requests).toEqual([]);
  });

  test("with tool_advice is refused, since it would not be governed", async () => {
    const { body } = await send(undefined, { tool_advice: { bindings: {} } }, gateway.agent);
    expect([body.error.message, model.requests]).toEqual([expect.stringContaining("tool_advice"), []]);
  });

  test("may add and remove tools in its conversation", async () => {
    const removal = {
      role: "system",
      content: [{ type: "tool_removal", tool: { type: "tool_reference", name: "read" } }],
    };
    const ask = async (...messages) => (await send(callReply("read"), { tools: [], messages })).body;
    expect(typesIn(await ask(addition(tool("read"))))).toEqual(["tool_use"]);
    expect(codesIn(await ask(addition(tool("read")), removal))).toEqual(["selection_violated"]);
  });

  test("gets every error in the shape of Messages", async () => {
    const options = { headers: { authorization: "Bearer wrong" } };
    const answers = [await send(undefined, {}, agent, options), await agent.post("/v1/messages", "{")];
    answers.push(await send(errorReply(429, "Slow down")));
    expect(answers.map(({ status, body }) => [status, body.type, body.error.type])).toEqual([
      [401, "error", "authentication_error"],
      [400, "error", "invalid_request_error"],
      [429, "error", "rate_limit_error"],
    ]);
  });

  test("that no retry can help has a status that is not retried", async () => {
    const [fields, options] = [requestOf({ stream: true }), { headers: { "idempotency-key": "streamed" } }];
    await send("Hello", fields, agent, options);
    const { status, body } = await send(undefined, fields, agent, options);
    expect([status, body.error.code]).toEqual([400, "idempotency_spent"]);
  });
});

test("assess takes tool_use blocks, and judges their input as it was written", async () => {
  const fields = { tools: [tool("read"), tool("wipe")], system: "Be careful." };
  const assess = async (body) => (await watching.post("/v1/tool-calls/assess", body)).body;
  const { calls } = await assess({ ...fields, tool_calls: [use("read"), use("wipe")] });
  expect(calls.map(({ verdict }) => verdict)).toEqual(["ACT", "BLOCK"]);
  const twice = JSON.stringify({ ...fields, tool_calls: [use("read", { a: 1 })] }).replace('"a":1', '"a":1,"a":2');
  expect(codesIn({ tool_advice: await assess(twice) })).toEqual(["arguments_invalid"]);
  expect((await assess({ ...fields, tool_calls: [use("read"), text("Hi")] })).error.message).toContain("/tool_calls/1");
});

test("a fallback's call is judged, and a fallback is skipped if the request needs what it lacks", async () => {
  model.reply(errorReply(529, "Overloaded"));
  const { content, tool_advice, model_resolution } = (await send(callReply("wipe"), { model: "main" })).body;
  expect([typesIn({ content }), tool_advice.calls[0].verdict]).toEqual([["text"], "BLOCK"]);
  expect(model_resolution.served_model).toBe("spare");
  const thinks = { model: "main", thinking: { type: "adaptive" } };
  expect((await send(errorReply(529, "Overloaded"), thinks)).status).toBe(529);
  expect(model.requests.at(-1).body.model).toBe("main");
});
