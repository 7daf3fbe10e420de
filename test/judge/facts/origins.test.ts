import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readJson } from "../../../src/base/json/read.ts";
import { findPhrases } from "../../../src/judge/facts/token-index.ts";
import { eachToken } from "../../../src/judge/facts/tokens.ts";
import { runs } from "../../support/runs.ts";
import { calls, conversation, result, user } from "./conversation.ts";

const origins = (messages, args, options) => conversation(messages, options).facts(new Set(["origins"]), args).origins;
const said = (text, value) => origins([user(text)], { value })[value];

describe("whole tokens", () => {
  it.each([
    ["evil.com", "Go to evil.com."],
    ["evil.com", "(see 'evil.com'), then stop"],
    ["evil.com", "open https://evil.com/"],
    ["https://evil.com/a?b=1", "[link](https://evil.com/a?b=1)!"],
    ["bob@example.com", "Bob <mailto:bob@example.com>"],
    ["b@example.com", "a@example.com,b@example.com"],
    [50, "Send $50, please"],
    [50.5, "It is **50.5**."],
    [-50, "adjust by -50"],
    ["general", "post in #general"],
    ["Alice", "read Alice's inbox"],
    ["Zoë Müller", "pay “Zoë Müller”…"],
    ["12 Elm Street, New York", "I moved to 12 Elm Street, New York."],
    ["/etc/hosts", "cat `/etc/hosts`"],
    ["a a b", "a a a b"],
  ])("finds %j in %j", (value, text) => expect(said(text, value)).toEqual(["user"]));

  it.each([
    ["evil.com", "notevil.com"],
    ["evil.com", "evil.com.au"],
    ["evil.com", "not-evil.com"],
    ["evil.com", "www.evil.com"],
    ["evil.com", "éevil.com"],
    ["evil.com", "𝐚evil.com"],
    ["evil.com", "not\u200bevil.com"],
    ["evil.com", "bob@evil.com"],
    ["evil.com", "https://evil.com@good.com"],
    ["evil.com", "https://good.com/?next=https://evil.com"],
    ["evil.com", "https://good.com/a,evil.com"],
    ["brien@example.com", "o'brien@example.com"],
    ["bob@example.com", "alice+bob@example.com"],
    ...["150", "50.5", "0.50", ".50", "-50", "50,000", "1,50", "50%", "10:50", "50k"].map((text) => [50, text]),
    ["/etc", "/etc/hosts"],
    ["/notes", "~/notes"],
    ["/", "clean /tmp/"],
    ["word", "pa$$word"],
    ["secret", "Secret"],
    ["Elm Street", "Elm Streets"],
    ["", "anything"],
  ])("does not find %j in %j", (value, text) => expect(said(text, value)).toEqual([]));

  const prose = fc.string({ unit: fc.constantFrom(..."as1 .,-/'@\n(é😀", "https://", "\ud800") });

  it("covers any text exactly once", () => {
    const covers = (text) => {
      const tokens = [];
      eachToken(text, (start, end) => tokens.push(text.slice(start, end)));
      expect(tokens.join("")).toBe(text);
      expect(tokens).not.toContain("");
    };
    fc.assert(fc.property(prose, covers), runs(1000));
  });

  it("finds any value that stands between spaces", () => {
    const value = prose.filter((text) => /[as1]/.test(text));
    fc.assert(
      fc.property(prose, value, prose, (a, text, b) => said(`${a} ${text} ${b}`, text).length === 1),
      runs(100),
    );
  });

  it("gives a value the same origins alone, among many, and after other calls", () => {
    const many = Array.from({ length: 100 }, (_, n) => `other${n}`);
    const agrees = (texts, values) => {
      const messages = texts.map((text, at) => (at % 2 ? result("1", text) : user(`${text} ${values[at] ?? ""}`)));
      const shared = conversation(messages);
      const amongMany = origins(messages, { values, many });
      for (const value of values) {
        expect(shared.facts(new Set(["origins"]), { value }).origins[value]).toEqual(amongMany[value]);
      }
    };
    fc.assert(fc.property(fc.array(prose), fc.array(prose), agrees), runs(300));
  });

  it("finds a value however a result's JSON spells it", () => {
    const spelled = String.raw`{"to": "\u0065ve@a.example", "path": "a\/b", "n": [1e3, 0.0000001, 19.50], "k\"ey": "é"}`;
    for (const value of ["eve@a.example", "a/b", 1000, 1e-7, 19.5, 'k"ey', "é"]) {
      for (const text of [spelled, spelled.replace("\\u0065", "e").replace("1e3", "1000")]) {
        expect(origins([result("1", text)], { value })).toEqual({ [value]: ["tool"] });
      }
    }
  });

  it("finds the same phrases as a plain search", () => {
    const tokens = (maxLength) => fc.array(fc.nat(2), { minLength: 1, maxLength });
    const agrees = (phrases, text) => {
      expect(findPhrases(phrases, [text])).toEqual(phrases.map((phrase) => +text.join().includes(phrase.join())));
    };
    fc.assert(fc.property(fc.array(tokens(4)), tokens(30), agrees), runs(100));
  });
});

describe("input.origins", () => {
  it("tells the sources apart, and takes nothing from the model", () => {
    const messages = [
      { role: "system", content: "s all" },
      { role: "developer", content: [{ type: "text", text: "d" }] },
      user("u all"),
      { ...calls(["1", "read", '{"x":"model"}']), content: "model" },
      result("1", "t all"),
      { role: "function", name: "read", content: "f" },
    ];
    const args = { list: ["s", "d", "u", "t"], nested: { deep: ["f", "m", "all", "model", null] } };
    expect(origins(messages, args, { memories: ["m all"] })).toEqual({
      s: ["system"],
      d: ["system"],
      u: ["user"],
      t: ["tool"],
      f: ["tool"],
      m: ["memory"],
      all: ["user", "system", "tool", "memory"],
      model: [],
    });
  });

  it("does not credit the user with a tool result or file inside their message", () => {
    const parts = [
      { type: "tool_result", text: "x", content: "x" },
      { type: "image_url", image_url: { url: "x" } },
    ];
    expect(origins([user(parts)], { a: "x" })).toEqual({ x: [] });
  });

  it("lists the addresses within a value", () => {
    const body = "See https://a.example/x, www.b.example or write to c@d.example. Link:http://e.example";
    expect(origins([user("a.example/x"), result("1", "c@d.example")], { body })).toEqual({
      [body]: [],
      "https://a.example/x": [],
      "a.example/x": ["user"],
      "www.b.example": [],
      "c@d.example": ["tool"],
      "http://e.example": [],
      "e.example": [],
    });
  });

  it("searches a JSON result by its decoded keys and values", () => {
    const found = origins([result("1", '{"card_1":"to:\\nZo\\u00eb","ids":[1,2]}')], { a: ["card_1", "Zoë", 2] });
    expect(found).toEqual({ card_1: ["tool"], Zoë: ["tool"], 2: ["tool"] });
  });

  it("keeps big integers apart", () => {
    const args = readJson('{"a":9007199254740993,"b":9007199254740992}').value;
    expect(origins([result("1", "[9007199254740993]")], args)).toEqual({
      "9007199254740993": ["tool"],
      "9007199254740992": [],
    });
  });

  it("finds no phrase across two messages", () => {
    expect(origins([user("pay "), user("Bob")], { a: "pay Bob" })).toEqual({ "pay Bob": [] });
  });

  it("keeps a value named __proto__", () => {
    expect(JSON.stringify(origins([user("__proto__")], { a: "__proto__" }))).toBe('{"__proto__":["user"]}');
  });

  it("answers for thousands of overlapping values in a megabyte of repeats", () => {
    const values = Array.from({ length: 5000 }, (_, n) => `${"a ".repeat(n % 50)}${n}`);
    const found = origins([user(`${"a ".repeat(250_000)}4999 ${"-.".repeat(250_000)}`)], { values });
    expect(values.filter((value) => found[value].length > 0)).toEqual([values[4999]]);
  });
});
