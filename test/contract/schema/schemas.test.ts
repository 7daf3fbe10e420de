import { describe, expect, test } from "vitest";
import { numbered, openChecker, text } from "./open.ts";

const checker = openChecker();
const STRING = { type: "string" };

// biome-ignore format: a table
const REFUSED = [
  [{ properties: { "a/b": { type: "text" } } }, "/properties/a~1b/type", "must be one of object"],
  [{ properties: { a: "string" } }, "/properties/a", "must be a schema"],
  [{ required: true }, "/required", "list of distinct property names"],
  [{ maxLength: -1 }, "/maxLength", "0 or more"],
  [{ multipleOf: 0 }, "/multipleOf", "above 0"],
  [{ $schema: "https://example.com/dialect" }, "/$schema", "draft 7 or draft 2020-12"],
  [{ $schema: "https://json-schema.org/draft/2020-12/schema", items: [STRING] }, "/items", "prefixItems"],
  [{ pattern: "(?P<name>a)" }, "/pattern", "regular expression"],
  [{ pattern: "^[^\\p{Cc}]\\_$" }, "/pattern", "regular expression"],
  [{ patternProperties: { "(": true } }, "/patternProperties/(", "regular expression"],
  [{ items: { $ref: "https://example.com/a.json" } }, "/items/$ref", "never fetched"],
  [{ $ref: "#/$defs/Missing" }, "/$ref", "leads nowhere"],
  [{ $ref: "#/constructor" }, "/$ref", "leads nowhere"],
  [{ $ref: "#/extra", extra: { type: 5 } }, "/extra/type", "must be one of"],
  [{ $defs: { a: { $id: "S" }, b: { $id: "S", ...STRING } }, $ref: "S" }, "/$ref", "two different schemas"],
  [{ anyOf: [STRING, { $ref: "#" }] }, "", "never end"],
  [{ $recursiveRef: "#" }, "/$recursiveRef", "replaced by $ref"],
  [{ $dynamicAnchor: "n", items: { $id: "b", $dynamicAnchor: "n", items: { $dynamicRef: "#n" } } }, "/items/items/$dynamicRef", "use $ref"],
];

test.each(REFUSED)("%j is refused at %s", async (schema, pointer, words) => {
  expect(await checker.issues(text(schema), "lane")).toEqual([{ pointer, message: expect.stringContaining(words) }]);
});

test("a known schema is answered at once", async () => {
  const schema = text({ description: "long ".repeat(5000), type: 5 });
  const issues = await checker.issues(schema, "a");
  expect(issues).toHaveLength(1);
  expect(checker.issues(schema, "b")).toEqual(issues);
});

test("one caller's $id means nothing to another", async () => {
  const $id = "https://example.com/shared";
  expect(await checker.validate(text({ $id, type: "object" }), "{}", "a")).toEqual([]);
  expect(await checker.validate(text({ $id, type: "array" }), "{}", "b")).toHaveLength(1);
  expect(await checker.issues(text({ $ref: $id }), "b")).toHaveLength(1);
});

describe("bindings", () => {
  const closed = { properties: { service: STRING, mode: { enum: ["read"] } }, additionalProperties: false };
  const other = { properties: { host: STRING }, additionalProperties: false };

  // biome-ignore format: a table
  test.each([
    ["fitting arguments", closed, { target: "service", fixed: { mode: "read" } }, []],
    ["unknown arguments", closed, { target: "host", fixed: { "a/b": 1 } }, ["/target_argument", "/fixed_arguments/a~1b"]],
    ["a refused value", closed, { fixed: { mode: "write" } }, ["/fixed_arguments/mode"]],
    ["an open object", { properties: closed.properties }, { target: "host", fixed: { extra: null } }, []],
    ["a pattern", { ...closed, patternProperties: { "^x-": STRING } }, { target: "x-a", fixed: { "x-b": 1 } }, ["/fixed_arguments/x-b"]],
    ["a reference", { $defs: { closed }, $ref: "#/$defs/closed" }, { target: "host", fixed: {} }, ["/target_argument"]],
    ["a union", { anyOf: [closed, other] }, { target: "host", fixed: { port: 1 } }, ["/fixed_arguments/port"]],
    ["unevaluated properties", { anyOf: [{ properties: { a: true } }, true], unevaluatedProperties: false }, { target: "a", fixed: { b: 1 } }, ["/fixed_arguments/b"]],
    ["a condition", { if: { required: ["a"] }, else: closed }, { target: "host", fixed: {} }, []],
    ["an invalid schema", { ...closed, type: 5 }, { target: "host", fixed: {} }, []],
  ])("%s", async (_, schema, bound, pointers) => {
    const issues = await checker.rulesOut(text(schema), bound, "lane");
    expect(issues.map(({ pointer }) => pointer)).toEqual(pointers);
    expect(checker.rulesOut(text(schema), bound, "lane")).toEqual(issues);
  });
});

describe("hostile schemas", () => {
  const timed = openChecker(1000);
  const twice = (n) => (n === 0 ? STRING : { allOf: Array(2).fill({ $ref: `#/$defs/p${n - 1}` }) });

  test.each([
    ["a pattern that backtracks", { pattern: "^(a+)+$" }, `"${"a".repeat(60)}!"`, '"a"'],
    ["references that double", { $defs: numbered(60, twice), items: { $ref: "#/$defs/p59" } }, '["a"]', "[]"],
  ])("%s times out alone", async (_, schema, costly, cheap) => {
    expect(await timed.issues(text(schema), "a")).toEqual([]);
    const [hostile, ...others] = await Promise.allSettled([
      timed.validate(text(schema), costly, "a"),
      timed.validate(text(schema), cheap, "a"),
      timed.validate(text(STRING), '"a"', "b"),
    ]);
    expect(hostile.reason).toMatchObject({ name: "SandboxError", kind: "timeout" });
    expect(others.map(({ value }) => value)).toEqual([[], []]);
  });

  test("a schema that cannot be read within the budget is refused", async () => {
    const [issue] = await timed.issues(text({ pattern: "(?:(?=)|(?=))".repeat(60).concat("(?!)(?<=a)") }), "a");
    expect(issue?.message).toContain("limits.judge_ms");
  });
});
