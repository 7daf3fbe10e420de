import fc from "fast-check";
import { expect, test } from "vitest";
import { labelOf, outline } from "../../../src/base/json/outline.ts";
import { runs } from "../../support/runs.ts";

function rowsOf(value, depth = 0) {
  return Object.entries(value).flatMap(([key, member]) => {
    const row = { depth, label: Array.isArray(value) ? Number(key) : key, repeated: false };
    if (typeof member === "string") return { ...row, kind: "string", text: member };
    const inner = typeof member === "object" && member ? rowsOf(member, depth + 1) : [];
    if (inner.length === 0) return { ...row, kind: "literal", text: JSON.stringify(member) };
    return [{ ...row, kind: "group", text: Array.isArray(member) ? "[" : "{" }, ...inner];
  });
}

test("every value of any object has its row, however the text is spaced", () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }));
  fc.assert(
    fc.property(objects, fc.constantFrom("", "\t", "\r\n "), (value, space) => {
      expect(outline(JSON.stringify(value, null, space))).toEqual(rowsOf(value));
    }),
    runs(100),
  );
});

test("numbers stay as written, and keys that repeat in one object are all kept and marked", () => {
  const rows = outline('{"a":9007199254740993,"b":{"a":1e999},"\\u0061":-0.10}');
  expect(rows.map(({ text, repeated }) => [text, repeated])).toEqual([
    ["9007199254740993", true],
    ["{", false],
    ["1e999", false],
    ["-0.10", true],
  ]);
});

test("a key cannot pass for a position or for another row", () => {
  expect(outline('{"to":[1],"[0]":2,"a: 1":3,"":4}').map(labelOf)).toEqual(["to", "[0]", '"[0]"', '"a: 1"', '""']);
});

test.each([
  ["cut short", '{"a": "b'],
  ["no object", "[1]"],
  ["too deep", `{"a":${"[".repeat(50)}${"]".repeat(50)}}`],
  ["too long", JSON.stringify({ a: Array(5000).fill(0) })],
])("text that is %s is left to be shown as it is", (_, text) => {
  expect(outline(text)).toBeUndefined();
});
