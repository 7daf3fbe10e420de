import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { writeJson } from "../../../src/json/value.ts";
import { runs } from "../../support/runs.ts";
import { calls, conversation, result, user } from "./conversation.ts";

const history = (messages, limits) => conversation(messages, limits).facts(new Set(["history"]), {}).history;
const results = (messages, limits) => history(messages, limits).map((entry) => entry.result);

describe("input.history", () => {
  it("pairs calls with results, parsed where they are JSON", () => {
    const messages = [
      calls(["a", "get", '{"id":1}'], ["b", "list", " "], ["c", "put", "{oops"], ["d", "set", { n: 1 }]),
      result("b", "Error: {not found}"),
      result("a", [{ type: "text", text: '{"ok":true}' }]),
      result("d", { rows: 2 }),
      result("unknown", "stray"),
    ];
    expect(history(messages)).toEqual([
      { name: "get", arguments: { id: 1 }, result: { ok: true } },
      { name: "list", arguments: {}, result: "Error: {not found}" },
      { name: "put", arguments: "{oops", result: null },
      { name: "set", arguments: { n: 1 }, result: { rows: 2 } },
    ]);
  });

  it("gives a result to the nearest call before it with its id", () => {
    const messages = [calls(["x", "a"]), calls(["x", "b"]), result("x", "1"), calls(["x", "c"]), result("x", "2")];
    expect(results(messages)).toEqual([null, 1, 2]);
  });

  it("answers calls that share a message and an id in order", () => {
    expect(results([calls(["", "a"], ["", "b"]), result("", "1"), result("", "2")])).toEqual([1, 2]);
  });

  it("reads legacy and custom calls", () => {
    const messages = [
      { role: "assistant", function_call: { name: "old", arguments: "{}" } },
      { role: "function", name: "old", content: "done" },
      {
        role: "assistant",
        function_call: { name: "" },
        tool_calls: [{ id: "1", custom: { name: "sh", input: "ls" } }],
      },
    ];
    expect(history(messages)).toEqual([
      { name: "old", arguments: {}, result: "done" },
      { name: "sh", arguments: "ls", result: null },
    ]);
  });

  it("keeps big integers exact", () => {
    expect(writeJson(history([calls(["1", "a", '{"n":9007199254740993}']), result("1", "9007199254740995")]))).toBe(
      '[{"name":"a","arguments":{"n":9007199254740993},"result":9007199254740995}]',
    );
  });

  it("refuses a result that is nested too deeply, whose text a rule would pass over", () => {
    expect(() => results([calls(["1", "a"]), result("1", "[[[1]]]")], { json_depth: 2 })).toThrow("limits.json_depth");
  });

  it("leaves a coloured log as text, however many brackets it opens", () => {
    const log = `[INFO] ${"\u001b[32mok\u001b[0m ".repeat(200)}`;
    expect(results([calls(["1", "a"]), result("1", log)])).toEqual([log]);
  });

  it("refuses a history over the limit each time, and still gives the other facts", () => {
    const long = conversation([user("hi"), calls(["1", "a"]), result("1", "é".repeat(60))], { history_bytes: 120 });
    const refusal = { code: "limit_exceeded", message: expect.stringContaining("limits.history_bytes") };
    for (const _ of [1, 2])
      expect(() => long.facts(new Set(["history"]), {})).toThrow(expect.objectContaining(refusal));
    expect(long.facts(new Set(["last_user_message"]), {})).toEqual({ last_user_message: "hi" });
  });
});

describe("a conversation", () => {
  it("gives the text parts of the last user message", () => {
    const parts = [{ type: "text", text: "one" }, { type: "image_url" }, { type: "text", text: "two" }];
    expect(conversation([user("first"), user(parts), result("1", "later")]).lastUserMessage()).toBe("one\ntwo");
    expect(conversation([user("yes"), user(null)]).lastUserMessage()).toBe("");
    expect(conversation([], { memories: ["yes"] }).lastUserMessage()).toBe("");
  });

  it("reads no message when no fact is wanted", () => {
    const untouchable = new Proxy([], { get: () => expect.unreachable() });
    expect(conversation(untouchable).facts(new Set(), { a: 1 })).toEqual({});
  });

  it("takes messages of any shape", () => {
    const any = fc.jsonValue({ maxDepth: 2 });
    const call = fc.record({ id: any, function: fc.oneof(any, fc.record({ name: fc.string(), arguments: any })) });
    const role = fc.constantFrom("user", "assistant", "tool", "function", "system");
    const fields = { role, content: any, name: any, tool_call_id: any, function_call: any };
    const message = fc.record({ ...fields, tool_calls: fc.oneof(any, fc.array(call)) }, { requiredKeys: [] });
    const names = ["history", "last_user_message", "origins"];
    const givesAll = (messages, value) => {
      expect(Object.keys(conversation(messages).facts(new Set(names), { value }))).toEqual(names);
    };
    fc.assert(fc.property(fc.array(fc.oneof(message, any)), any, givesAll), runs(100));
  });
});
