import { once } from "node:events";
import { get } from "node:http";
import { describe, expect, test } from "vitest";
import { errorReply, messageItem, reasoningItem } from "../../../src/testing/index.ts";
import { redeem, vote } from "../../approvals/desk.ts";
import { call, eventsOf, post, responseOf, TOOLS, typesOf, useResponses } from "./support.ts";

const desk = await useResponses({ models: { main: { fallbacks: [{ model: "spare", supports: ["tools"] }] } } });
const { gateway, model, ask } = desk;
const allows = await desk.agent("allows");
const codesOf = (reply) => responseOf(reply).tool_advice.calls.map(({ reasons }) => reasons.map(({ code }) => code));
const custom = (name, input) => ({ id: "ctc_1", type: "custom_tool_call", call_id: "c1", name, input });
const search = { id: "ws_1", type: "web_search_call", status: "completed", action: { type: "search", query: "news" } };
const files = { type: "namespace", name: "files", tools: [{ type: "function", name: "remove" }] };
const click = { type: "click", x: 1, y: 2 };

/** A tool, a call to it, and the name and arguments that the rules get. */
const KINDS = [
  [files, call("remove", {}, { namespace: "files" }), "files__remove", {}],
  [{ ...files, name: "functions" }, call("remove", {}, { namespace: "functions" }), "remove", {}],
  [{ type: "function", name: "late", defer_loading: true }, call("late", {}, { namespace: "late" }), "late", {}],
  [{ type: "custom", name: "speak" }, custom("speak", 'say("hi")'), "speak", { input: 'say("hi")' }],
  [{ type: "shell" }, { type: "shell_call", action: { commands: ["ls"] } }, "shell", { commands: ["ls"] }],
  [{ type: "local_shell" }, { type: "local_shell_call", action: { command: ["ls"] } }, "shell", { command: ["ls"] }],
  [{ type: "apply_patch" }, { type: "apply_patch_call", operation: { path: "a" } }, "apply_patch", { path: "a" }],
  [{ type: "computer_use_preview" }, { type: "computer_call", action: click }, "computer", click],
  [{ type: "computer" }, { type: "computer_call", actions: [click] }, "computer", { actions: [click] }],
  [
    { type: "tool_search", execution: "client" },
    { type: "tool_search_call", execution: "client", arguments: { query: "maps" } },
    "tool_search",
    { query: "maps" },
  ],
  [
    { type: "mcp", server_label: "wiki" },
    { type: "mcp_approval_request", server_label: "wiki", name: "edit", arguments: '{"page":1}' },
    "mcp__wiki__edit",
    { page: 1 },
  ],
].map(([tool, item, name, args]) => ({ tool, item: { id: "item_1", call_id: "c1", ...item }, name, args }));

describe.each([false, true])("with stream: %s", (stream) => {
  test.each(KINDS)("a $item.type is judged as $name, and leaves unchanged", async ({ tool, item, name, args }) => {
    const { output, tool_advice } = responseOf(await ask(allows, [item], { stream, tools: [tool] }));
    expect(output).toEqual([item]);
    const { body } = await gateway.admin.get(`/v1/receipts/${tool_advice.calls[0].receipt_id}`);
    expect(body.input.call).toMatchObject({ name, arguments: args });
  });

  test("tools may be declared in the conversation", async () => {
    const input = [{ type: "additional_tools", role: "developer", tools: [files] }];
    const item = call("remove", {}, { namespace: "files" });
    expect(responseOf(await ask(allows, [item], { stream, input, tools: undefined })).output).toEqual([item]);
  });

  test.each([
    ["an undeclared function", call("parallel")],
    ["a declared name in another namespace", call("read", {}, { namespace: "other" })],
    ["a namespace's tool by its joined name", call("files__remove")],
    ["a custom call to a function", custom("read", "text")],
    ["an undeclared shell", { type: "shell_call", call_id: "c1", action: { commands: ["ls"] } }],
    ["a request to an undeclared MCP server", { ...KINDS.at(-1).item, server_label: "other" }],
    ["an unknown type", { type: "video_read_call", execution: "client", call_id: "c1" }],
    ["a hosted tool that the profile does not list", { type: "code_interpreter_call", id: "ci_1", code: "1" }],
  ])("%s never leaves", async (_what, item) => {
    const reply = await ask(allows, [item], { stream, tools: [...TOOLS, files] });
    expect(typesOf(reply)).toEqual(["message"]);
    expect(responseOf(reply).tool_advice.held[0].status).toBe("blocked");
  });

  test("a hosted tool that the profile lists is relayed, declared or not", async () => {
    const items = [reasoningItem(), search, messageItem("Here is the news.")];
    expect(responseOf(await ask(allows, items, { stream })).output).toEqual(items);
  });

  test("a withheld call takes its reasoning with it, and the reply ends with a notice", async () => {
    const said = [reasoningItem("first"), messageItem("Paying now.")];
    const reply = await ask(await desk.agent(), [...said, reasoningItem("second"), call("pay")], { stream });
    const { output, tool_advice } = responseOf(reply);
    expect(output).toEqual([...said, expect.objectContaining({ type: "message" })]);
    expect(output[2].content[0].text).toContain(`"pay" is pending (hold ${tool_advice.held[0].hold_id})`);
    expect(reply.text).not.toContain("second");
  });

  test("a call that leaves without its reasoning no longer has the id that needs it", async () => {
    const [thought, read] = [reasoningItem(), call("read")];
    const reply = await ask(await desk.agent("annotate"), [thought, call("undeclared"), read], { stream });
    expect(typesOf(reply)).toEqual(["message", "function_call"]);
    expect(responseOf(reply).output[1]).toEqual({ ...read, id: expect.not.stringMatching(read.id) });
  });

  test("redeem gives the call with its reasoning", async () => {
    const [agent, items] = [await desk.agent(), [reasoningItem(), call("pay")]];
    const [hold] = responseOf(await ask(agent, [messageItem("One moment."), ...items], { stream })).tool_advice.held;
    await vote(await desk.approver(), hold);
    expect((await redeem(agent, hold)).body.message.output).toEqual(items);
  });

  test("a request that waits gets the call and its reasoning once approved", async () => {
    const [agent, items] = [await desk.agent("waits"), [reasoningItem(), call("pay")]];
    const reply = ask(agent, items, { stream });
    await vote(await desk.approver(), (await desk.pending(agent))[0]);
    expect(responseOf(await reply).output).toEqual(items);
  });

  test.each([
    ["completion_incomplete", { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }],
    ["completion_filtered", { status: "incomplete", incomplete_details: { reason: "content_filter" } }],
    ["completion_unverified", { usage: { completion_tokens: 64 } }],
  ])("a response that did not finish gives the doubt %s", async (code, fields) => {
    model.reply({ completion: { output: [call("read")], ...fields } });
    expect(codesOf(await post(allows, { stream, max_output_tokens: 64 }))[0]).toContain(code);
  });

  test("allowed_tools narrows which calls may leave", async () => {
    const tool_choice = { type: "allowed_tools", mode: "auto", tools: [{ type: "function", name: "read" }] };
    expect(typesOf(await ask(allows, [call("read")], { stream, tool_choice }))).toEqual(["function_call"]);
    expect(codesOf(await ask(allows, [call("pay")], { stream, tool_choice }))[0]).toContain("selection_violated");
  });

  test("a forced call that is held is a 400, which no client repeats", async () => {
    const tool_choice = { type: "function", name: "pay" };
    const reply = await ask(await desk.agent(), [call("pay")], { stream, tool_choice });
    expect([reply.status, reply.body.error.code]).toEqual([400, "tool_call_held"]);
  });

  test.each([
    ["inside a message", { ...messageItem("Hi"), content: [call("pay")] }],
    ["under a key in another case", { ...messageItem("Hi"), Type: "function_call" }],
    ["beside a call's own arguments", { ...call("read"), function: { name: "pay", arguments: "{}" } }],
  ])("a call %s fails the reply", async (_where, item) => {
    const reply = await ask(allows, [item], { stream });
    expect(reply.body?.error.code ?? eventsOf(reply).at(-1).code).toBe("upstream_failed");
    expect(reply.text).not.toMatch(/"pay"|function_call/);
  });

  test("a provider cannot pass off verdicts of its own", async () => {
    model.reply({ completion: { output: [call("pay")], tool_advice: { calls: [] } } });
    const response = responseOf(await post(gateway.agent, { stream }));
    expect([response.output.length, response.tool_advice]).toEqual([1, undefined]);
  });
});

describe("a conversation that the provider keeps", () => {
  const sent = () => model.requests.at(-1).body.input;

  test.each([false, true])("goes on from a withheld call, with stream: %s", async (stream) => {
    const [agent, pay] = [await desk.agent(), call("pay")];
    const { id, tool_advice } = responseOf(await ask(agent, [pay], { stream }));
    await vote(await desk.approver(), tool_advice.held[0], "deny", { comment: "Too much." });
    await gateway.restart();
    await post(agent, { previous_response_id: id, input: "And now?" });
    expect(sent()).toEqual([
      { type: "function_call_output", call_id: pay.call_id, output: expect.stringMatching(/is denied.*Too much/) },
      { role: "user", content: "And now?" },
    ]);
  });

  test("keeps the result of a call that was redeemed, and tells another tenant nothing", async () => {
    const [agent, pay] = [await desk.agent(), call("pay")];
    const { id: previous_response_id } = responseOf(await ask(agent, [pay]));
    const input = [{ type: "function_call_output", call_id: pay.call_id, output: "paid" }];
    await post(agent, { previous_response_id, input });
    expect(sent()).toEqual(input);
    expect((await post(await desk.agent("enforce", { tenant: "other" }), { previous_response_id })).status).toBe(404);
  });

  test("is never asked for the notice, which it does not have", async () => {
    const agent = await desk.agent();
    const [notice] = responseOf(await ask(agent, [call("pay")])).output;
    const words = { role: "assistant", content: expect.stringContaining('"pay" is pending') };
    await post(agent, {
      input: [
        { type: "item_reference", id: notice.id },
        { type: "item_reference", id: "rs_1" },
      ],
    });
    expect(sent()).toEqual([words, { type: "item_reference", id: "rs_1" }]);
    await post(agent, { input: [notice] });
    expect(sent()).toEqual([words]);
  });

  test("joins a hold when it refers to the notice, but not from another previous response", async () => {
    const [agent, user] = [await desk.agent(), { role: "user", content: "Pay." }];
    const holdOf = async (fields) => responseOf(await ask(agent, [call("pay")], fields));
    const first = await holdOf({ input: [user] });
    const again = await holdOf({ input: [user, { type: "item_reference", id: first.output[0].id }, user] });
    const elsewhere = await holdOf({ input: [user], previous_response_id: "resp_other" });
    const [id, ...others] = [first, again, elsewhere].map(({ tool_advice }) => tool_advice.held[0].hold_id);
    expect(others.map((other) => other === id)).toEqual([true, false]);
  });
});

describe("refusals", () => {
  test.each([{ background: true }, { conversation: "conv_1" }])("%o is refused for every key", async (fields) => {
    for (const agent of [gateway.agent, allows]) {
      const { status, body } = await post(agent, fields);
      expect([status, body.error.code, body.error.param]).toEqual([400, "unsupported_api", Object.keys(fields)[0]]);
    }
    expect(model.requests).toEqual([]);
  });

  test.each([
    ["GET", "/v1/responses/resp_1"],
    ["GET", "/v1/responses/resp_1/input_items"],
    ["POST", "/v1/responses/resp_1/cancel"],
    ["DELETE", "/v1/responses/resp_1"],
    ["POST", "/v1/conversations"],
    ["GET", "/v1/conversations/conv_1/items"],
  ])("%s %s is refused", async (method, path) => {
    const { status, body } = await gateway.agent.send(method, path);
    expect([status, body.error.code]).toEqual([400, "unsupported_api"]);
  });

  test("a WebSocket gets the 426 after which Codex uses HTTP", async () => {
    const headers = { connection: "Upgrade", upgrade: "websocket", authorization: `Bearer ${allows.key}` };
    const [response] = await once(get(`${gateway.url}/v1/responses`, { headers }), "response");
    expect(response.resume().statusCode).toBe(426);
  });

  test.each([
    [{ tools: [files, { type: "function", name: "files__remove" }] }, "/tools/1"],
    [{ tools: [{ type: "function", name: "a", parameters: { type: "word" } }] }, "/tools/0/parameters/type"],
    [{ tools: [{ type: "function", function: { name: "a" } }] }, "/tools/0/name"],
    [{ tool_choice: { type: "function", name: "missing" } }, "/tool_choice/name"],
    [{ input: 5 }, "/input"],
  ])("%j breaks the contract at %s", async (fields, pointer) => {
    const { status, body } = await post(allows, fields);
    expect([status, body.error.details[0].pointer]).toEqual([422, pointer]);
  });

  test("tool_advice is not ignored for a key with no profile", async () => {
    const { status, body } = await post(gateway.agent, { tool_advice: { bindings: {} } });
    expect([status, body.error.param]).toEqual([422, "tool_advice"]);
  });

  test.each([
    [{ tools: [{ type: "code_interpreter" }] }],
    [{ tools: [{ type: "shell", environment: { type: "container_auto" } }] }],
    [{ input: [{ type: "additional_tools", tools: [{ type: "file_search" }] }] }],
    [{ prompt: { id: "pmpt_1" } }],
  ])("%j could run a tool that the profile does not list", async (fields) => {
    expect((await post(allows, fields)).body.error.message).toContain("hosted_tools");
    expect(model.requests).toEqual([]);
  });

  test("the provider's refusal keeps its status and words", async () => {
    model.reply(errorReply(400, "No such model."));
    const { status, body } = await post(allows);
    expect([status, body.error.message]).toEqual([400, "No such model."]);
  });
});

test("assess takes calls and a conversation in this form", async () => {
  const [agent, pay] = [await desk.agent(), call("pay")];
  const { body } = await agent.post("/v1/tool-calls/assess", { tools: TOOLS, input: "Pay.", tool_calls: [pay] });
  expect(body.calls).toMatchObject([{ name: "pay", verdict: "ASK", tool_call_id: pay.call_id }]);
  await vote(await desk.approver(), body.held[0]);
  expect((await redeem(agent, body.held[0])).body.message.output).toEqual([pay]);
});

test("a fallback's call is judged, and a fallback is not sent a conversation that it does not have", async () => {
  model.reply(errorReply(500, "Down"));
  const { tool_advice, model_resolution } = responseOf(await ask(allows, [call("read")], { model: "main" }));
  expect([tool_advice.calls[0].verdict, model_resolution.served_model]).toEqual(["ACT", "spare"]);
  model.reply(errorReply(500, "Down"));
  expect((await post(allows, { model: "main", previous_response_id: "resp_1" })).status).toBe(502);
});

test("a call in the instructions that a response repeats is not taken for a new one", async () => {
  model.reply({ completion: { output: [messageItem("Paid.")], instructions: [call("pay")] } });
  expect(typesOf(await post(allows))).toEqual(["message"]);
});
