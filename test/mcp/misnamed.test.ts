import { expect, test } from "vitest";
import { misnamedArgument } from "../../src/protocols/mcp/misnamed.ts";

const schema = {
  $defs: { edit: { properties: { mask: {}, more: { $ref: "#/$defs/edit" } } } },
  properties: {
    path: {},
    id: {},
    ID: {},
    edits: { anyOf: [{ type: "null" }, { items: { $ref: "#/$defs/edit" } }] },
    byName: { additionalProperties: { $ref: "#/$defs/edit" } },
    record: { type: "object" },
  },
};

test.each([
  [{ Path: "a" }, '"Path" differs from "path"'],
  [{ edits: [{ mask: 1 }, { more: { ma\u017fk: 1 } }] }, 'differs from "mask"'],
  [{ byName: { a: { MASK: 1 } } }, '"MASK" differs from "mask"'],
])("finds the key in %j that a lax decoder takes for another", (given, message) => {
  expect(misnamedArgument(schema, given)).toContain(message);
});

test("leaves alone the keys that the schema lists, and those of free data", () => {
  const given = { id: 1, ID: 2, other: 3, record: { Path: "a", path: "b" }, byName: { Path: { mask: 1 } } };
  expect(misnamedArgument(schema, given)).toBeUndefined();
});
