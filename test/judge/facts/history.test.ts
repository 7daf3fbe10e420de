import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { writeJson } from "../../../src/base/json/value.ts";
import { runs } from "../../support/runs.ts";
import { calls, conversation, result, user, WHOLE_HISTORY } from "./conversation.ts";

const facts = (messages, limits) => conversation(messages, limits).facts(new Set(WHOLE_HISTORY), {});
const history = (messages, limits) => facts(messages, limits).history;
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
      { name: "sh", arguments: { input: "ls" }, result: null },
    ]);
  });

  it("keeps big integers exact", () => {
    expect(writeJson(history([calls(["1", "a", '{"n":9007199254740993}']), result("1", "9007199254740995")]))).toBe(
      '[{"name":"a","arguments":{"n":9007199254740993},"result":9007199254740995}]',
    );
  });

  it.each([
    ["json_depth", 2],
    ["json_values", 2],
  ])("has a gap when a result is past limits.%s, since a rule would pass over its text", (name, limit) => {
    expect(facts([calls(["1", "a"]), result("1", "[[[1,2,3]]]")], { [name]: limit })).toEqual({
      history: [{ name: "a", arguments: {}, result: "[[[1,2,3]]]" }],
      history_gap: expect.stringContaining(`limits.${name}`),
    });
  });

  it("leaves a coloured log as text, however many brackets it opens", () => {
    const log = `[INFO] ${"\u001b[32mok\u001b[0m ".repeat(200)}`;
    expect(results([calls(["1", "a"]), result("1", log)])).toEqual([log]);
  });

  it("over the limit has a gap, and keeps the newest calls and then the newest results that fit", () => {
    const answered = (name, text) => [calls([name, name]), result(name, text)];
    const messages = [...answered("a", "old"), ...answered("b", "é".repeat(60)), ...answered("c", "new")];
    const cut = (history_bytes) => history(messages, { history_bytes }).map(({ name, result }) => [name, result]);
    expect(facts(messages, { history_bytes: 200 }).history_gap).toContain("limits.history_bytes");
    expect(cut(200).flat()).toEqual(["a", "old", "b", null, "c", "new"]);
    expect(cut(100).flat()).toEqual(["b", null, "c", "new"]);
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
      const { history_gap: _, ...given } = conversation(messages).facts(new Set([...names, ...WHOLE_HISTORY]), {
        value,
      });
      expect(Object.keys(given)).toEqual(names);
    };
    fc.assert(fc.property(fc.array(fc.oneof(message, any)), any, givesAll), runs(100));
  });
});
