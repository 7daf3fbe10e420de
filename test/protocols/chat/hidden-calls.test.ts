import { describe, expect, test } from "vitest";
import { readJson } from "../../../src/base/json/read.ts";
import { checkEnvelope, isLegacyCall } from "../../../src/protocols/chat/hidden-calls.ts";
import { proposalsFrom } from "../../../src/protocols/chat/reply.ts";

const CALL = { id: "c", type: "function", function: { name: "f", arguments: "{}" } };
const NAMED = { name: "f" };

/** Why a body is refused, or undefined. */
function refusalOf(body, place) {
  const document = readJson(typeof body === "string" ? body : JSON.stringify(body));
  try {
    return checkEnvelope(document.value, document, place);
  } catch ({ code, message }) {
    return code === "upstream_failed" ? /cannot be told for certain \((.*)\)/.exec(message)[1] : message;
  }
}

const CALLS = [
  ...["tool_use", "tool-call", "toolCall", "tool_call_chunk", "tool-call-delta", "function", "function_call"].map(
    (type) => ({ type }),
  ),
  ...["local_shell_call", "tool-invocation", "mcp_approval_request", "input_json_delta", "tool-input-start"].map(
    (type) => ({ type }),
  ),
  ...["functionCall", "toolUse", "tool_call", "function", "toolInvocations"].map((key) => ({
    nested: { [key]: NAMED },
  })),
  { function_calls: [{ id: null }, NAMED] },
  { invalid_tool_calls: '[{"name":"f"}]' },
  { additional_kwargs: { tool_calls: [{ function: { arguments: { amount: 5 } } }] } },
  { candidates: [{ content: { parts: [{ text: "a" }, { functionCall: NAMED }] } }] },
  { role: { tool_use: NAMED } },
  { args: {} },
  { name: "f", input: {} },
  { name: "f", parameters: {} },
  { type: "server_tool_use", also: { functionCall: NAMED } },
];

const NO_CALLS = [
  { tool_calls: [], function_call: { name: "", arguments: " " }, toolCalls: null, args: [] },
  { metrics: { tool_calls: 2, calls: { made: true } }, tool_call_id: "c", stop_reason: "tool_use" },
  { moderation: { input: { flagged: false } }, recall: "facts", type: 1 },
  { name: "f", input_tokens: 1, user_input: "a", arguments_valid: true, has_args: true, functions_used: "a" },
  { executed_tools: [{ type: "function", name: "python", arguments: "1" }] },
  ...["server_tool_use", "mcp_tool_use", "web_search_call"].map((type) => ({
    parts: [{ type, name: "f", input: {}, args: {} }],
  })),
];

describe.each([
  ["message", "delta"],
  ["delta", "message"],
])("where calls belong in a %s", (place, elsewhere) => {
  const inChoice = (choice) => ({ choices: [{ [place]: {} }, choice] });
  const inMessage = (message) => inChoice({ [place]: message });
  const withCall = (fields, inner) =>
    inMessage({ tool_calls: [{ ...CALL, ...fields, function: { ...CALL.function, ...inner } }] });
  const everywhere = (value) => [
    value,
    inChoice(value),
    inChoice({ [elsewhere]: value }),
    ...[value, { content: value }, { content: ["a", [value]] }, { parts: [value] }].map(inMessage),
  ];
  const refusalsOf = (bodies) => new Set(bodies.map((body) => refusalOf(body, place)));

  test.each(CALLS)("%j is refused wherever it is", (value) => {
    expect(refusalsOf(everywhere(value))).toEqual(new Set(["a call out of place"]));
  });

  test.each(NO_CALLS)("%j passes wherever it is", (value) => {
    expect(refusalsOf(everywhere(value))).toEqual(new Set([undefined]));
  });

  const repeating = (members) => `{"choices":[${"{},".repeat(10)}{"${place}":{${members}}}]}`;
  const repeatingCall = (members) => repeating(`"tool_calls":[${"{},".repeat(10)}{"function":{${members}}}]`);
  test.each(
    Object.entries({
      "a repeated key": [repeating('"tool_calls":[],"tool_calls":[]'), repeatingCall('"name":"f","name":"g"')],
      "choices is not an array": [{ choices: {} }],
      "a choice that is not an object": [inChoice(null)],
      "a message that is not an object": [inMessage("a")],
      "tool_calls is not an array": [inMessage({ tool_calls: {} })],
      "function_call is not an object": [inMessage({ function_call: "f" })],
      "a call that is not an object": [inMessage({ tool_calls: ["f"] })],
      "a call out of place": [
        { tool_calls: [CALL] },
        inChoice({ function_call: NAMED }),
        inChoice({ [elsewhere]: { tool_calls: [CALL] } }),
      ],
      "a key that passes for another": [
        { Choices: 1 },
        ...["Message", "Delta"].map((key) => inChoice({ [key]: 1 })),
        ...["Content", "toolCalls", "FUNCTION-CALL", "__proto__"].map((key) => inMessage({ [key]: 1 })),
        ...["Type", "Function", "Custom"].map((key) => withCall({ [key]: 1 })),
        withCall({}, { "argument\u017f": 1 }),
        inMessage({ function_call: { NAME: "g" } }),
      ],
      "a call that reads two ways": [
        ...[{ name: "g" }, { arguments: '{"a":1}' }, { input: {} }, { toolUse: NAMED }].map((flat) => withCall(flat)),
        withCall({}, { parameters: {} }),
        inMessage({ function_call: { name: "f", args: {} } }),
      ],
    }),
  )("it is refused for %s", (why, bodies) => {
    expect(refusalsOf(bodies)).toEqual(new Set([why]));
  });

  test("calls in their place pass, with what providers send beside them", () => {
    const bodies = [
      inMessage({ tool_calls: [CALL], function_call: CALL.function }),
      inMessage({ tool_calls: [{ type: "custom", custom: { name: "f", input: "a" } }], function_call: "" }),
      inMessage({ tool_calls: [{ name: "f", function: { arguments: "{}" } }] }),
      withCall({ ...CALL.function, custom: { name: "f", input: "" } }),
      withCall({ name: null }, { arguments: { tool_calls: [CALL] } }),
      repeatingCall('"arguments":{"a":1,"a":2}'),
      { tools: [CALL], tool_choice: CALL, usage: { tool_calls: ["f"] } },
      inChoice({ logprobs: { top: { call: "a" } } }),
    ];
    expect(refusalsOf(bodies)).toEqual(new Set([undefined]));
  });
});

test("a function_call is a call unless it is blank", () => {
  const given = [NAMED, { arguments: "{}" }, "f", { name: " ", arguments: null }, "", null];
  expect(given.map(isLegacyCall)).toEqual([true, true, true, false, false, false]);
});

test("a call sent to be assessed that reads two ways is refused by its place", () => {
  expect(() => proposalsFrom([CALL, { ...CALL, name: "g" }])).toThrow("/tool_calls/1");
});
