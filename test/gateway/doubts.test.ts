import { describe, expect, test } from "vitest";
import { ExactNumber } from "../../src/base/json/value.ts";
import { callReply, callsReply, messageReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import {
  BINDING,
  GOOD,
  INSPECT,
  inspect,
  propose,
  SERVICE_RULES,
  setUpPolicy,
  TRUSTED,
  tool,
} from "../support/services.ts";

const gateway = await useGateway({ ...SERVICE_RULES, limits: { argument_bytes: 1000, json_depth: 16 } });
const { admin } = gateway;
const context_schema = { fields: { issue: { values: ["slow", "down"], required: true } } };
await setUpPolicy(admin, { context_schema });
await setUpPolicy(admin, { policy_key: "listing", action: { ...TRUSTED, tools: ["list_services"] } });

const calling = (args) => callsReply(inspect(args));
const adding = (members) => calling(`${GOOD.slice(0, -1)},${members}}`);
const finishing = (finish_reason) => messageReply({ tool_calls: [inspect()] }, { finish_reason });
const fixing = (more) => ({ binding: { fixed_arguments: { operation: "read_logs", ...more } } });
const good = calling(GOOD);

test("a call that matches its binding and its action has no doubt", async () => {
  const { call } = await propose(gateway, calling('{ "operation": "read_logs",\n"service": "\\u0061pi" }'));
  expect(call).toMatchObject({ verdict: "ACT", reasons: [{ code: "autonomy_earned" }] });
});

test("fixed arguments match by value, whatever their key order and spelling", async () => {
  const reply = adding('"range":{"to":19.990,"from":1e2},"note":null');
  const { call } = await propose(gateway, reply, fixing({ note: null, range: { from: 100, to: 19.99 } }));
  expect(call.verdict).toBe("ACT");
});

const DOUBTS = {
  unbound_tool: [["a tool with no binding", callReply("list_services"), {}, "the tool has no binding"]],
  argument_mismatch: [
    ["a changed argument", calling({ service: "api", operation: "restart" }), {}, '"operation" must be "read_logs"'],
    ["an extra argument", adding('"force":true'), {}, '"force" is neither the target nor fixed'],
    ["an extra null", adding('"force":null'), {}, '"force" is neither the target nor fixed'],
    ["an extra __proto__", adding('"__proto__":{}'), {}, '"__proto__" is neither the target nor fixed'],
    ["a missing argument", good, fixing({ note: null }), '"note" must be null'],
    ["a number sent as text", adding('"lines":"5"'), fixing({ lines: 5 }), '"lines" must be 5'],
    ["a list in another order", adding('"in":[2,1]'), fixing({ in: [1, 2] }), '"in" must be [1,2]'],
    [
      "a missing target",
      calling({ operation: "read_logs" }),
      { tools: [tool("inspect_service")] },
      'the target "service" is missing',
    ],
  ],
  policy_not_found: [
    ["an unknown policy", good, { binding: { policy_key: "other" } }, 'there is no policy "other"'],
    ["an unknown action", good, { binding: { action_key: "constructor" } }, 'has no action "constructor"'],
  ],
  target_mismatch: [
    ["another target", calling({ service: "db", operation: "read_logs" }), {}, `the action's target is "api"`],
    ["a star as the target", calling({ service: "*", operation: "read_logs" }), {}, `the action's target is "api"`],
    ["a tool that the action does not list", good, { binding: { policy_key: "listing" } }, '["list_services"]'],
  ],
  context_invalid: [
    ["an unlisted context value", good, { binding: { context: { issue: "odd" } } }, 'must be one of ["slow","down"]'],
    ["a missing context field", good, { binding: { context: {} } }, "/context/issue: is required"],
    ["an unknown context field", good, { binding: { context: { issue: "slow", a: 1 } } }, "/context/a: is not in"],
  ],
  number_inexact: [
    [
      "an integer above 2^53",
      adding('"account":9007199254740993'),
      fixing({ account: new ExactNumber("9007199254740993") }),
      "/account",
    ],
  ],
  completion_unverified: [["no finish reason", finishing(undefined), {}, "no known finish reason"]],
  advice_error: [["a malformed reason", good, { metadata: { act: [7] } }, "a reason is a string or {code, message}"]],
  arguments_invalid: [
    ["cut text", calling('{"service":"ap'), {}, "not one JSON value"],
    ["two objects", calling(`${GOOD}{"service":"db","operation":"restart"}`), {}, "not one JSON value"],
    ["a list", calling(`[${GOOD}]`), {}, "must be a JSON object"],
    ["arguments encoded twice", calling(JSON.stringify(GOOD)), {}, "must be a JSON object"],
    ["a duplicate key", calling(`{"operation":"restart",${GOOD.slice(1)}`), {}, "a key is repeated: /operation"],
    ["a nested, escaped duplicate key", adding('"o":{"a":2,"\\u0061":1}'), fixing({ o: { a: 1 } }), "repeated: /o/a"],
    ["an escaped lone surrogate", adding('"n":"\\ud800"'), fixing({ n: "\ud800" }), "a lone surrogate"],
    ["a raw lone surrogate", adding('"n":"\udc00"'), fixing({ n: "\udc00" }), "a lone surrogate"],
    ["a breach of the schema", good, { tools: [tool("inspect_service", { required: ["zone"] })] }, "zone"],
    ["too many bytes", adding(`"n":"${"é".repeat(500)}"`), {}, "larger than 1000 bytes (limits.argument_bytes)"],
    ["too deep a value", adding(`"n":${"[".repeat(16)}${"]".repeat(16)}`), {}, "(limits.json_depth)"],
  ],
  selection_violated: [
    ["a tool not supplied", callReply("drop_service"), {}, "no such tool was offered"],
    ["a call under none", good, { tool_choice: "none" }, 'tool_choice is "none"'],
    [
      "another tool than the named one",
      good,
      { tool_choice: { type: "function", function: { name: "list_services" } } },
      "tool_choice names another tool",
    ],
    ["parallel calls", callsReply(inspect(), inspect()), { parallel_tool_calls: false }, "made several calls"],
  ],
  completion_incomplete: [
    ["finish reason length", finishing("length"), {}, "the model was cut off"],
    ["finish reason error", finishing("error"), {}, "the model was cut off"],
  ],
  completion_filtered: [["finish reason content_filter", finishing("content_filter"), {}, "the provider filtered"]],
};
const NEVER_LEAVES = ["selection_violated", "completion_incomplete", "completion_filtered"];

describe.each(Object.keys(DOUBTS))("%s is an ASK that no rule lifts", (code) => {
  test.each(DOUBTS[code])("for %s", async (_name, reply, options, message) => {
    const allowed = { metadata: { act: ["anything goes"] }, ...options };
    const held = await propose(gateway, reply, allowed);
    expect(held.call.reasons).toEqual([{ code, message: expect.stringContaining(message) }]);
    expect(held.call).toMatchObject({ verdict: "ASK", withheld: true });
    const approvable = code !== "arguments_invalid" && code !== "advice_error" && !NEVER_LEAVES.includes(code);
    expect(held.advice.held[0].status).toBe(approvable ? "pending" : "blocked");

    const annotated = await propose(gateway, reply, { ...allowed, mode: "annotate" });
    const withheld = NEVER_LEAVES.includes(code);
    expect(annotated.call).toMatchObject({ verdict: "ASK", withheld });
    expect(annotated.message.tool_calls).toEqual(withheld ? undefined : reply.completion.choices[0].message.tool_calls);
  });
});

test("an integer above 2^53 does not match its neighbour, and leaves as it was written", async () => {
  const options = { ...fixing({ account: 9007199254740992 }), mode: "annotate" };
  const { codes, message } = await propose(gateway, adding('"account":9007199254740993'), options);
  expect(codes).toEqual(["number_inexact", "argument_mismatch"]);
  expect(message.tool_calls[0].function.arguments).toContain("9007199254740993");
});

test("a value that was encoded twice is not unwrapped, and the reason names its path and type", async () => {
  const tools = [INSPECT, tool("restart", { properties: { services: { type: "array" } } })];
  const { call } = await propose(gateway, callReply("restart", { services: '["api"]' }), { tools });
  expect(call.reasons[0]).toEqual({ code: "arguments_invalid", message: expect.stringMatching(/\/services.*array/) });
});

test.each(["__proto__", "constructor"])("a tool named %s is bound only by its own binding", async (name) => {
  const reply = callReply(name, GOOD);
  const tools = [INSPECT, tool(name)];
  expect((await propose(gateway, reply, { tools })).codes).toEqual(["unbound_tool"]);
  const tool_advice = { bindings: Object.fromEntries([[name, BINDING]]) };
  expect((await propose(gateway, reply, { tools, tool_advice })).call.verdict).toBe("ACT");
});

describe("the rules", () => {
  test.each([
    [{ ask: ["check first"] }, "ASK", { code: "rule_ask", message: "check first" }],
    [{ approval: [{ quorum: 2 }] }, "ASK", { code: "approval_required", message: expect.any(String) }],
    [{ block: [{ code: "frozen", message: "not today" }] }, "BLOCK", { code: "frozen", message: "not today" }],
  ])("override earned autonomy with %j", async (metadata, verdict, reason) => {
    expect((await propose(gateway, good, { metadata })).call).toMatchObject({ verdict, reasons: [reason] });
  });

  test.each([
    ["a stray argument", '"force":true'],
    ["a long integer", '"n":9007199254740993'],
    ["a number past a double's range", '"n":1e999'],
    ["a NUL", '"n":"\\u0000"'],
    ["a lone surrogate", '"n":"\\ud800"'],
    ["a lone surrogate in a key", '"\\udc00":1'],
    ["a duplicate key", '"service":"api"'],
    ["a breach of the schema", '"service":7'],
  ])("still block a call with %s", async (_name, member) => {
    const { call } = await propose(gateway, calling(`{"service":"api","operation":"delete",${member}}`));
    expect(call.reasons[0]).toEqual({ code: "rule_block", message: "services are never deleted" });
    expect(call.verdict).toBe("BLOCK");
  });

  test("still block a call whose request holds a lone surrogate", async () => {
    const options = { metadata: { note: "\ud800" }, model: "m\udc00" };
    const { call } = await propose(gateway, calling({ service: "api", operation: "delete" }), options);
    expect(call.verdict).toBe("BLOCK");
  });

  test("are given the call, its binding, action and doubts, the caller and the request", async () => {
    const agent = await admin.newKey({ principal: "desk", roles: ["agent"], groups: ["ops"] });
    const options = { session_id: "s1", metadata: { ticket: "7" } };
    const { call } = await propose({ ...gateway, agent }, adding('"force":true'), options);
    const { input } = (await admin.get(`/v1/receipts/${call.receipt_id}`)).body;
    expect(input).toEqual({
      call: { name: "inspect_service", arguments: { ...JSON.parse(GOOD), force: true }, target: "api" },
      binding: { ...BINDING, source: "request", verdict: null },
      action: { ...TRUSTED, description: "" },
      outcomes: { evaluated: 0, successes: 0, failures: 0, success_lower_bound: 0 },
      caller: { tenant: "default", principal: "desk", groups: ["ops"], profile: null },
      request: { collection_id: expect.stringMatching("^col_"), user_id: null, model: "scripted", ...options },
      doubts: ["argument_mismatch"],
      time: { unix_ms: Date.parse(input.time.rfc3339), rfc3339: expect.any(String) },
    });
  });
});
