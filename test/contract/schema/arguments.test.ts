import fc from "fast-check";
import { expect, test } from "vitest";
import { runs } from "../../support/runs.ts";
import { numbered, openChecker, text } from "./open.ts";

const checker = openChecker();
const validate = (schema, value) => checker.validate(text(schema), text(value), "lane");

const DRAFT_7 = "https://json-schema.org/draft-07/schema";
const STRING = { type: "string" };
const kind = (name) => ({ properties: { kind: { const: name } }, required: ["kind"] });
const WIDE = { properties: numbered(200, () => STRING) };

// biome-ignore format: a table
const CASES = [
  ["a 2020-12 tuple", { $schema: "https://json-schema.org/draft/2020-12/schema", prefixItems: [STRING], items: false }, [["a"], []], [[1], ["a", "b"]]],
  ["a draft 7 tuple", { $schema: DRAFT_7, items: [STRING], additionalItems: false }, [["a"]], [[1], ["a", "b"]]],
  ["both tuples with no dialect", { properties: { a: { items: [STRING] }, b: { prefixItems: [STRING] } } }, [{ a: ["x", 1], b: ["x", 1] }], [{ a: [1] }, { b: [1] }]],
  ["a draft 4 exclusive bound", { minimum: 0, exclusiveMinimum: true }, [1], [0]],
  ["a bare id", { definitions: { S: { id: "S", ...STRING } }, items: { $ref: "#/definitions/S" } }, [["a"]], [[1]]],
  ["a repeated $id", { prefixItems: [{ $id: "S", ...STRING }, { $id: "S", ...STRING }], items: { $ref: "S" } }, [["a", "b", "c"]], [["a", "b", 1]]],
  ["a reference to a property", { properties: { "a/b c": STRING, d: { $ref: "#/properties/a~1b%20c" } } }, [{ d: "x" }], [{ d: 1 }]],
  ["a reference under an unknown keyword", { components: { S: STRING }, $ref: "#/components/S" }, ['"a"'], [1]],
  ["keywords beside $ref", { $defs: { S: STRING }, $ref: "#/$defs/S", maxLength: 1 }, ['"a"'], ['"ab"']],
  ["keywords beside a draft 7 $ref", { $schema: DRAFT_7, definitions: { S: STRING }, $ref: "#/definitions/S", maxLength: 1 }, ['"ab"'], [1]],
  ["recursion", { type: "array", items: { $ref: "#" } }, [[[[]]]], [[[[1]]]]],
  ["formats", { type: ["integer", "string"], format: "uint16" }, [70_000, '"a"'], [1.5]],
  ["nullable", { ...STRING, nullable: true }, [null], [1]],
  ["nullable with no type", { nullable: true, allOf: [STRING] }, [null, '"a"'], [1]],
  ["a discriminator", { $defs: { A: kind("a") }, oneOf: [{ $ref: "#/$defs/A" }, kind("b")], discriminator: { propertyName: "kind", mapping: { a: "#/$defs/A" } } }, [{ kind: "a" }], [{ kind: "c" }]],
  ["patterns in both modes", { prefixItems: [{ pattern: "^svc\\-[a-z]+\\:v1$" }, { pattern: "^\\p{L}+$" }] }, [["svc-a:v1", "é"]], [["svc"], ["svc-a:v1", "p{L}"]]],
  ["a lookahead", { pattern: "^(?!\\.)[a-z.]+$" }, ['"a.b"'], ['".a"']],
  ["$async", { $async: true, ...STRING }, ['"a"'], [1]],
  ["the private keywords' names", { checks: 1, target: 1, members: 1, containing: false, ...STRING }, ['"a"'], [1]],
  ["inherited names", { required: ["toString"], properties: { constructor: STRING } }, [{ toString: 1 }], [{}]],
  ["an empty name", { not: { required: [""] } }, [{}], [{ "": 1 }]],
  ["__proto__", '{"properties":{"__proto__":{"type":"string"}},"additionalProperties":false}', ['{"__proto__":"a"}'], ['{"__proto__":1}']],
  ["a dependency on __proto__", '{"dependentRequired":{"__proto__":["a"]}}', [{}, 1], ['{"__proto__":1}']],
  ["objects that shadow methods", { uniqueItems: true }, [[{ valueOf: 1 }, { valueOf: 2 }]], [[{ constructor: {} }, { constructor: {} }]]],
  ["decimal multiples", { multipleOf: 0.01 }, [19.99, 0.07, 1e21], [19.991, 1e-12]],
  ["long bounds", '{"type":"integer","maximum":9223372036854775807}', ["9223372036854775807", "-1e400", "-0"], ["9223372036854775808", "1e400", "1.00000000000000000001"]],
  ["long values", { exclusiveMinimum: 0, maximum: 2 ** 53 }, ["1e-400"], ["9007199254740993", "-0", "1e-99999999999999999999", "1E-99999999999999999999"]],
  ["long constants", '{"enum":[[9007199254740993,1]]}', ["[9007199254740993.0,1]"], ["[9007199254740992,1]"]],
  ["no coercion or defaults", { properties: { n: { type: "number", default: 1 } }, required: ["n"] }, [{ n: 1 }], [{}, { n: "1" }]],
  ["contains in a loop", { items: { contains: STRING, maxContains: 1 } }, [[["a"], [1, "b"]]], [[["a"], []], [["a", "b"]]]],
  ["unevaluated properties", { anyOf: [kind("a"), { properties: { n: STRING } }], unevaluatedProperties: false }, [{ kind: "a", n: "x" }], [{ kind: "b" }, { toString: 1 }]],
  ["unevaluated items", { prefixItems: [true], contains: STRING, unevaluatedItems: false }, [[1, "a"]], [[1, "a", 2]]],
  ["many properties", { ...WIDE, patternProperties: { 9: { maxLength: 1 } }, additionalProperties: false }, [{ p1: "ab", p9: "a" }], [{ p1: 1 }, { p9: "ab" }, { q: "a" }]],
  ["many properties, the rest unevaluated", { allOf: [WIDE], unevaluatedProperties: false }, [{ p1: "a" }], [{ q: "a" }]],
  ["many alternatives", { oneOf: Object.values(numbered(200, (n) => ({ const: n }))) }, [199], [200]],
];

test.each(CASES)("%s", async (_, schema, valid, invalid) => {
  expect(await checker.issues(text(schema), "lane")).toEqual([]);
  for (const value of valid) expect(await validate(schema, value), text(value)).toEqual([]);
  for (const value of invalid) expect(await validate(schema, value), text(value)).not.toEqual([]);
});

test("issues name each path and what is expected there, and quote no value", async () => {
  const schema = {
    $defs: { Line: { properties: { count: { type: "integer", minimum: 1 } } } },
    properties: {
      unit: { enum: ["kg", "lb"] },
      note: { anyOf: [STRING, { type: "null" }] },
      lines: { items: { $ref: "#/$defs/Line" } },
    },
    required: ["id"],
    additionalProperties: false,
  };
  expect(await validate(schema, { unit: "secret", note: 5, lines: [{ count: 1 }, { count: 0 }], "a/b": 1 })).toEqual([
    { pointer: "/id", message: "is required" },
    { pointer: "/a~1b", message: "is not a property of the schema" },
    { pointer: "/unit", message: 'must be one of "kg", "lb"' },
    { pointer: "/note", message: "must fit one of its alternatives (must be string; must be null)" },
    { pointer: "/lines/1/count", message: "must be >= 1" },
  ]);
});

test("a deep value of a recursive union is checked without following every branch", async () => {
  const branch = (name) => ({ properties: { kind: { const: name }, inner: { $ref: "#" } } });
  let value = { kind: "d" };
  for (let depth = 0; depth < 60; depth++) value = { kind: "d", inner: value };
  expect(await validate({ anyOf: ["a", "b", "c", "d"].map(branch) }, value)).toEqual([]);
});

test("nothing fits an invalid schema", async () => {
  expect(await validate({ type: "text" }, {})).toHaveLength(1);
});

test("bounds and multiples agree with integer arithmetic at any size", async () => {
  const big = fc.oneof(fc.bigInt(-50n, 50n), fc.bigInt(-(10n ** 30n), 10n ** 30n));
  const property = fc.asyncProperty(
    big,
    big,
    fc.bigInt(1n, 40n),
    fc.integer({ min: -400, max: 400 }),
    async (value, bound, step, power) => {
      const issues = await validate(`{"minimum":${bound}e${power},"multipleOf":${step}e${power}}`, `${value}e${power}`);
      expect(issues).toHaveLength(Number(value < bound) + Number(value % step !== 0n));
    },
  );
  await fc.assert(property, runs(100));
});
