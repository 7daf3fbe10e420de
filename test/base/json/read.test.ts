import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { objectSources, readJson } from "../../../src/base/json/read.ts";
import { ExactNumber, RawJson, writeJson } from "../../../src/base/json/value.ts";

const RUNS = { seed: 1, numRuns: 1000 };

const space = fc.constantFrom("", "", " ", "\n", "\r\n\t");
const number = fc.stringMatching(/^-?(0|[1-9]\d{0,20})(\.\d{1,20})?([eE][+-]?\d{1,3})?$/);
const tricky = fc.constantFrom('"', "\\", "{", "]", ",", ":", "1", "\0", "\ud800", "😀");
const string = fc.string({ unit: tricky, maxLength: 4 }).map((text) => JSON.stringify(text));
const key = fc.oneof(string, fc.constantFrom('"a"', '"\\u0061"', '"__proto__"', '"toJSON"'));

/** JSON text as no printer would write it, with how many keys it repeats. */
const { written } = fc.letrec((tie) => ({
  written: fc
    .tuple(space, fc.oneof({ maxDepth: 4 }, tie("scalar"), tie("array"), tie("object")), space)
    .map(([before, { text, repeats }, after]) => ({ text: before + text + after, repeats })),
  scalar: fc.oneof(number, string, fc.constantFrom("true", "false", "null")).map((text) => ({ text, repeats: 0 })),
  array: fc.array(tie("written"), { maxLength: 4 }).map((items) => ({
    text: `[${items.map(({ text }) => text)}]`,
    repeats: items.reduce((sum, { repeats }) => sum + repeats, 0),
  })),
  object: fc.array(fc.tuple(key, tie("written")), { maxLength: 4 }).map((members) => ({
    text: `{${members.map(([name, { text }]) => `${name}:${text}`)}}`,
    repeats: members.reduce(
      (sum, [, { repeats }]) => sum + repeats,
      members.length - new Set(members.map(([name]) => JSON.parse(name))).size,
    ),
  })),
}));

/** Printed, since deep equality passes over a key named `__proto__`. */
function outcome(parse) {
  try {
    return JSON.stringify(parse());
  } catch (error) {
    return error.name;
  }
}
const rounded = (text) => JSON.parse(writeJson(readJson(text).value));

/** Exact arithmetic, to compare with. */
function sameValue(a, b) {
  const [[x, xScale], [y, yScale]] = [a, b].map((text) => {
    const [mantissa, exponent = "0"] = text.split(/e/i);
    return [BigInt(mantissa.replace(".", "")), Number(exponent) - (mantissa.split(".")[1]?.length ?? 0)];
  });
  const least = Math.min(xScale, yScale);
  return x * 10n ** BigInt(xScale - least) === y * 10n ** BigInt(yScale - least);
}

describe("against JSON.parse", () => {
  test("reads the same values, and counts every repeated key", () => {
    const agrees = ({ text, repeats }) => {
      expect(JSON.stringify(rounded(text))).toBe(JSON.stringify(JSON.parse(text)));
      expect(readJson(text).duplicates).toHaveLength(Math.min(repeats, 20));
    };
    fc.assert(fc.property(written, agrees), RUNS);
  });

  test("accepts and refuses the same damaged texts", () => {
    const patch = fc.oneof(tricky, fc.constantFrom("", "}", "[", "-", "e", ".", "0", "1e999"));
    const agrees = ({ text }, place, removed, inserted) => {
      const at = place % text.length;
      const damaged = text.slice(0, at) + inserted + text.slice(at + removed);
      expect(outcome(() => rounded(damaged))).toBe(outcome(() => JSON.parse(damaged)));
    };
    fc.assert(fc.property(written, fc.nat(), fc.nat(3), patch, agrees), { ...RUNS, numRuns: 3000 });
  });

  test("keeps the value of every number, and reports just those that parsing would change", () => {
    const kept = (text) => {
      const { value, inexact } = readJson(`[${text}]`);
      expect(sameValue(writeJson(value[0]), text)).toBe(true);
      const survives = Number.isFinite(Number(text)) && sameValue(String(Number(text)), text);
      expect(inexact).toEqual(survives ? [] : ["/0"]);
    };
    fc.assert(fc.property(number, kept), RUNS);
  });
});

test("points at repeated keys and inexact numbers", () => {
  const { value, duplicates, inexact } = readJson('{"a/b":[0,{"~":1,"\\u007e":2}],"id":9007199254740993,"p":19.99}');
  expect(duplicates).toEqual(["/a~1b/1/~0"]);
  expect(inexact).toEqual(["/id"]);
  expect(value).toEqual({ "a/b": [0, { "~": 2 }], id: new ExactNumber("9007199254740993"), p: 19.99 });
});

test("finds a repeat among many keys", () => {
  const members = Array.from({ length: 50 }, (_, n) => `"k${n}":0`);
  expect(readJson(`{${members},"k3":1,"k49":1}`).duplicates).toEqual(["/k3", "/k49"]);
});

test("keeps negative zero, and does not take a long number for a key", () => {
  expect(writeJson(readJson("[-0]").value)).toBe("[-0]");
  expect(() => readJson("{9007199254740993:1}")).toThrow(SyntaxError);
});

test("refuses nesting past the limit, and names it", () => {
  expect(readJson('[{"a":"[[["}]', 2).value).toEqual([{ a: "[[[" }]);
  expect(() => readJson('[{"a":[]}]', 2)).toThrow("limits.json_depth");
  expect(() => readJson("[".repeat(1_000_000), 128)).toThrow(RangeError);
});

test("gives the source of objects as it was written", () => {
  const sources = objectSources('[{"arguments": { "n": 1.50 }}, {"arguments": "{}"}]', "arguments");
  expect([...sources]).toEqual([["/0/arguments", '{ "n": 1.50 }']]);
});

test("raw JSON is printed as it is, apart from a lone surrogate", () => {
  const printed = (text) => writeJson({ input: new RawJson(text) }) === `{"input":${text}}`;
  fc.assert(fc.property(fc.json({ stringUnit: "binary" }), printed), RUNS);
  expect(printed('{ "a": 1.0,\n"a": "\\u0001\\\\", "$&": 9007199254740993 }')).toBe(true);
  expect(writeJson(new RawJson('"\ud800"'))).toBe('"\\ud800"');
});
