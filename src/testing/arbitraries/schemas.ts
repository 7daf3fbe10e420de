// JSON Schemas as generators write them, each with a value that fits and one that does not.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";

/** The values are right by construction: no validator chose them. */
export interface SchemaSample {
  schema: JsonObject;
  valid: unknown;
  invalid: unknown;
}

const PIECES = ["a", "api", " ", "né", "日本", "😀", "\n", '"', "\\", "\u0000", "\u2028", "<b>", "$&", "data: [DONE]"];
const NAMES = ["amount", "path", "command", "to", "force", "a/b~c", "größe", "type", "constructor", "__proto__"];

/** Text with the characters that break encoders, stores and templates. */
export const texts = (): Arbitrary<string> => fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 5 });

const typeOnly = (type: string, valid: unknown, invalid: unknown): SchemaSample => ({
  schema: { type },
  valid,
  invalid,
});

const SPELLINGS: SchemaSample[] = [
  { schema: { type: "integer", format: "uint16" }, valid: 8080, invalid: "8080" },
  { schema: { nullable: true, allOf: [{ type: "string" }] }, valid: null, invalid: 0 },
  { schema: { type: "string", pattern: "^svc\\-[a-z]+\\:v1$" }, valid: "svc-api:v1", invalid: "svc-api:v2" },
  { schema: { type: "string", pattern: "^\\p{L}+$" }, valid: "größe", invalid: "p{L}" },
  { schema: { type: "number", multipleOf: 0.01 }, valid: 19.99, invalid: 19.999 },
  { schema: { type: "string", maxLength: 1 }, valid: "😀", invalid: "ab" },
  { schema: { type: "array", items: { type: "string" } }, valid: ["api"], invalid: '["api"]' },
  { schema: { type: "object", required: ["toString"] }, valid: { toString: 1 }, invalid: {} },
];

function scalars(): Arbitrary<SchemaSample> {
  const verbs = ["read", "restart", "delete"];
  return fc.oneof(
    texts().map((text) => typeOnly("string", text, 1)),
    fc.boolean().map((flag) => typeOnly("boolean", flag, String(flag))),
    fc.integer({ min: -10, max: 1000 }).map((valid) => {
      return { schema: { type: "integer", maximum: 1000 }, valid, invalid: valid + 1011 };
    }),
    fc.constantFrom(...verbs).map((valid) => ({ schema: { enum: verbs }, valid, invalid: valid.toUpperCase() })),
    fc.constantFrom(...SPELLINGS),
  );
}

export const members = (values: Arbitrary<SchemaSample>, minLength = 0): Arbitrary<[string, SchemaSample][]> =>
  fc.uniqueArray(fc.tuple(fc.constantFrom(...NAMES), values), { minLength, maxLength: 3, selector: ([name]) => name });

/** An object of these members, all required. Its last member is the wrong one in `invalid`. */
export function objectOf(given: [string, SchemaSample][], closed: boolean): SchemaSample {
  const each = (pick: (sample: SchemaSample, last: boolean) => unknown): JsonObject =>
    Object.fromEntries(given.map(([name, sample], at) => [name, pick(sample, at === given.length - 1)]));
  const schema = { type: "object", properties: each(({ schema }) => schema), required: given.map(([name]) => name) };
  return {
    schema: closed ? { ...schema, additionalProperties: false } : schema,
    valid: each(({ valid }) => valid),
    invalid: each(({ valid, invalid }, last) => (last ? invalid : valid)),
  };
}

/** They mean the same in drafts 7 and 2020-12. */
export function schemas(depth = 2): Arbitrary<SchemaSample> {
  if (depth === 0) return scalars();
  const inner = schemas(depth - 1);
  const nested = fc.oneof(
    inner.map(({ schema, valid, invalid }) => {
      return { schema: { type: "array", items: schema }, valid: [valid], invalid: [valid, invalid] };
    }),
    inner.map((sample) => ({ ...sample, schema: { anyOf: [sample.schema, { type: "null" }] } })),
    fc.tuple(members(inner, 1), fc.boolean()).map(([given, closed]) => objectOf(given, closed)),
  );
  return fc.oneof({ weight: 3, arbitrary: scalars() }, { weight: 1, arbitrary: nested });
}
