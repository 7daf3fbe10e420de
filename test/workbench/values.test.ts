import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { valuesOf } from "../../src/testing/arbitraries/values.ts";

const object = (properties, more = {}) => ({ type: "object", properties, required: Object.keys(properties), ...more });
const draw = (schema, hints = undefined) => fc.sample(valuesOf(schema, hints), { seed: 1, numRuns: 300 });

test.each([
  ["limits", { type: "integer", exclusiveMinimum: 1e9, maximum: 1e9 + 90, multipleOf: 7 }],
  ["a fraction", { type: "number", exclusiveMinimum: 0, exclusiveMaximum: 0.001 }],
  ["a pattern", { type: "string", pattern: "^[A-Z]{2}\\d{4}$" }],
  ["a long string", { type: "string", minLength: 40, maxLength: 41 }],
  ["a tuple", { type: "array", prefixItems: [{ const: 1 }, { type: "boolean" }, { enum: ["a", "b"] }], items: false }],
  ["unique items", { type: "array", items: { type: "integer" }, uniqueItems: true, minItems: 3 }],
  ["a tree", object({ name: { type: "string" }, children: { type: "array", items: { $ref: "#" } } })],
  ["allOf", { allOf: [object({ a: { type: "integer" } }), object({ a: { minimum: 5 }, b: { type: "null" } })] }],
  ["oneOf", { oneOf: [object({ kind: { const: "x" }, x: { type: "number" } }), object({ kind: { const: "y" } })] }],
  ["a map", { type: "object", additionalProperties: { type: "integer" } }],
  ["not", { type: "integer", not: { const: 0 } }],
  ["anything", {}],
])("draws varied values that fit %s", (_, schema) => {
  const validate = new Ajv2020({ strict: false }).compile(schema);
  const values = draw(schema);
  expect(values.filter((value) => !validate(value))).toEqual([]);
  expect(new Set(values.map((value) => JSON.stringify(value))).size).toBeGreaterThan(4);
});

test("draws the hints and their neighbours", () => {
  const values = draw({ type: "integer" }, { numbers: [86_400], strings: [] });
  expect(values).toEqual(expect.arrayContaining([86_399, 86_400, 86_401]));
});

test("says so when nothing fits, and does not search for ever", () => {
  expect(() => draw({ type: "integer", minimum: 2, maximum: 1 })).toThrow(/No value was found/);
});

test("draws values of a format, and others too, since the gateway does not check formats", () => {
  const uuids = draw({ type: "string", format: "uuid" }).filter((value) => /^[0-9a-f-]{36}$/.test(value));
  expect(uuids.length).toBeGreaterThan(100);
  expect(uuids.length).toBeLessThan(300);
});
