import { describe, expect, test } from "vitest";
import { proposalsFrom, proposalsOf } from "../../../src/protocols/chat/reply.ts";
import { callsReply, messageReply, textReply, toolCall } from "../../../src/testing/script.ts";
import { answerText } from "../../../src/upstream/reply.ts";
import { startLayer } from "../../upstream/layer.ts";

const { complete } = await startLayer({ body_bytes: 100_000, json_depth: 20 });
const GOOD = '{"service":"api"}';
const CALL = JSON.stringify(toolCall("inspect", GOOD));
const MINTED = /^[A-Za-z0-9]{9}$/;
const withChoice = (members) => ({ body: `{"choices":[{"finish_reason":"stop",${members}}]}` });
const withMessage = (members) => withChoice(`"message":{${members}}`);
const withFunction = (members) => withMessage(`"tool_calls":[{"id":"c","function":{"name":"f"${members}}}]`);
const callsOf = async (reply) => proposalsOf(await complete(reply))[0].calls;

describe("a proposed call", () => {
  test("is found whatever the finish reason, and keeps its text and unknown fields", async () => {
    const call = toolCall("inspect", '{ "n": 9007199254740993 }', { extra_content: { thought_signature: "c2ln" } });
    const [choice] = proposalsOf(await complete(messageReply({ tool_calls: [call] }, { finish_reason: "" })));
    expect(choice.finish_reason).toBe("");
    expect(choice.calls).toEqual([
      {
        kind: "function",
        id: call.id,
        name: "inspect",
        arguments: call.function.arguments,
        native: call,
        notes: [],
      },
    ]);
  });

  test("with an object for arguments has them as written", async () => {
    const written = '{"op":"restart","op":"read","n":9007199254740993,"arguments":{}}';
    const [call] = await callsOf(withFunction(`,"arguments":${written}`));
    expect([call.arguments, call.native.function.arguments]).toEqual([written, written]);
    expect(call.notes).toContain("arguments were not a string, and were serialised");
  });

  test.each(["", ',"arguments":""', ',"arguments":" "', ',"arguments":null'])(
    "with blank arguments has {}: %s",
    async (given) => {
      const [call] = await callsOf(withFunction(given));
      expect(call.native).toEqual({ id: "c", type: "function", function: { name: "f", arguments: "{}" } });
    },
  );

  test.each([GOOD + GOOD, '{"service":"ap', JSON.stringify(GOOD)])("is never repaired: %s", async (text) => {
    expect((await callsOf(callsReply(toolCall("f", text))))[0].arguments).toBe(text);
  });

  test("gets a new id where its own is repeated, empty or missing", async () => {
    const calls = await callsOf(callsReply(...["c1", "c1", "", undefined].map((id) => toolCall("f", GOOD, { id }))));
    expect(calls.map(({ id }) => id)).toEqual(["c1", ...Array(3).fill(expect.stringMatching(MINTED))]);
    expect(calls[1].native.id).toBe(calls[1].id);
    expect(calls[1].notes).toEqual(['the provider\'s id "c1" was replaced']);
  });

  test("may be a legacy function_call, beside others, unless that is blank", async () => {
    const calls = await callsOf(
      withMessage(`"tool_calls":[${CALL}],"function_call":{"name":"old","arguments":{"a":1}}`),
    );
    expect(calls[1]).toMatchObject({ kind: "legacy", native: { function: { name: "old", arguments: '{"a":1}' } } });
    expect(await callsOf(withMessage('"function_call":{"name":"","arguments":""}'))).toEqual([]);
  });

  test.each([
    { type: "custom", custom: { name: "shell", input: "date" }, function: { name: "read", arguments: "{}" } },
    { type: "custom", custom: { name: "shell", input: "date" }, input: "reboot" },
    { type: "custom", custom: { name: "shell", input: "date" }, name: "read" },
    { custom: { name: "shell", input: "date" }, function: { name: "read", arguments: "{}" } },
    { type: "plugin", function: { name: "shell", arguments: "date" } },
  ])("is no function call when it is %j", async (call) => {
    expect(await callsOf(callsReply(call))).toMatchObject([{ kind: "unknown", name: "shell", arguments: "date" }]);
  });

  test("is never taken from text", async () => {
    expect(await callsOf(messageReply({ content: `<native>${CALL}</native>`, tool_calls: [] }))).toEqual([]);
  });

  test("sent to be assessed is read in the same way", () => {
    const text = '{"tool_calls":[{"function":{"name":"f","arguments":{"a":1,"a":2}}},null]}';
    expect(proposalsFrom(JSON.parse(text).tool_calls, text)).toMatchObject([
      { kind: "function", arguments: '{"a":1,"a":2}' },
      { kind: "unknown", name: "" },
    ]);
  });
});

describe("a reply in which a client could find another call is a 502", () => {
  test.each(
    Object.entries({
      "tool_calls as an object": withMessage(`"tool_calls":{"0":${CALL}}`),
      "tool_calls as a string": withMessage(`"tool_calls":${JSON.stringify(`[${CALL}]`)}`),
      "function_call as a string": withMessage('"function_call":"restart"'),
      "a repeated tool_calls": withMessage(`"tool_calls":[${CALL}],"tool_calls":null`),
      "a repeated name": withFunction(',"name":"g"'),
      "a key in another case": withMessage(`"Tool_Calls":[${CALL}]`),
      "a key in camel case": withMessage(`"toolCalls":[${CALL}]`),
      "arguments under a folded key": withFunction(',"arguments":"{}","argument\u017f":"{\\"a\\":1}"'),
      "a prototype": withMessage(`"__proto__":{"tool_calls":[${CALL}]}`),
      "a delta": withChoice(`"message":{},"delta":{"tool_calls":[${CALL}]}`),
      "calls on the choice": withChoice(`"message":{},"tool_calls":[${CALL}]`),
      "a call as a content part": withMessage('"content":[{"type":"tool_use","name":"f","input":{}}]'),
    }),
  )("%s", async (_name, reply) => {
    await expect(callsOf(reply)).rejects.toMatchObject({
      code: "upstream_failed",
      message: expect.stringContaining("cannot be told"),
    });
  });
});

describe("an answer", () => {
  test("is sent on as received, with the gateway's fields added", async () => {
    const text = '{ "seed": 9007199254740993, "choices": [{"message": {"content": "}"}}] }\n';
    expect(answerText(await complete({ body: text }), { grounding: 1 })).toBe(`${text.slice(0, -2)},"grounding":1}`);
  });

  test("loses the fields that would pass for the gateway's", async () => {
    const body =
      '{"memory_\\u0063ontext":{"forged":1},"grounding":null,"n":9007199254740993,"choices":[{"message":{}}]}';
    expect(answerText(await complete({ body }), {})).toBe('{"n":9007199254740993,"choices":[{"message":{}}]}');
  });

  test("may start with a byte order mark", async () => {
    const answer = await complete({ body: '\ufeff{"choices":[{"message":{}}]}' });
    expect(answerText(answer, {})).toBe('{"choices":[{"message":{}}]}');
  });

  test.each([
    ["limits.body_bytes", textReply("x".repeat(100_000))],
    ["limits.json_depth", withMessage(`"deep":${"[".repeat(20)}${"]".repeat(20)}`)],
  ])("past %s is refused by that name", async (limit, reply) => {
    await expect(complete(reply)).rejects.toThrow(limit);
  });
});
