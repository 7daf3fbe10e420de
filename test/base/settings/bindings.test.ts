import { expect, test } from "vitest";
import { parseSettings } from "../../../src/base/settings/load.ts";

const bindingsOf = (bindings) => parseSettings({ profiles: { a: { bindings } } }).profiles.a.bindings;

test.each([
  ["delete_user ", "a stray space"],
  ["delete\u200b_user", "an invisible character"],
  ["“delete_user”", "quotation marks"],
  ["delete_user, drop_table", "give each tool on its own"],
  ["delete_.*", "not read as a regular expression"],
  ["delete_user$", "not read as a regular expression"],
  ["Bash(rm *)", "not read as a regular expression"],
])("a binding for %j, which would block no tool, is refused", (name, why) => {
  expect(() => bindingsOf({ [name]: { verdict: "block" } })).toThrow(why);
});

test.each(["*", "mcp__files__read_*", "crm.*", "$web_search", "git/push", "Create issue", "löschen"])(
  "a binding may be for %j",
  (name) => expect(bindingsOf({ [name]: {} })).toHaveProperty([name]),
);

test.each([
  ["parameters.properties.amount.max", { properties: { amount: { max: 500 } } }],
  ["parameters.amount", { amount: { maximum: 500 } }],
  ["maxlength", { anyOf: [{ items: { maxlength: 5 } }] }],
])("a misspelt limit is refused: %s", (place, parameters) => {
  expect(() => bindingsOf({ refund: { parameters } })).toThrow(`${place} is no keyword of JSON Schema`);
});

test("a schema may have any names and values, the keywords of each draft, and OpenAPI's notes", () => {
  const parameters = {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    title: "Refund",
    properties: {
      max: { $ref: "#/$defs/max", description: "", example: { a: 1 }, nullable: true, format: "email" },
      kind: { enum: [{ a: 1 }], const: { a: 1 }, default: { a: 1 }, "x-order": { a: 1 }, deprecated: true },
      list: { prefixItems: [true], additionalItems: false, minContains: 1, unevaluatedItems: false },
    },
    discriminator: { propertyName: "kind", mapping: { a: "#/$defs/max" } },
    dependentRequired: { max: ["kind"] },
    dependencies: { max: ["kind"] },
    $defs: { max: { $anchor: "max", $comment: "", if: { required: ["a"] }, else: { not: {} } } },
  };
  expect(bindingsOf({ refund: { parameters } }).refund.parameters).toEqual(parameters);
});
