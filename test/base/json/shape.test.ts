import { Type } from "@sinclair/typebox";
import { expect, test } from "vitest";
import { Closed, MapOf, shapeReader } from "../../../src/base/json/shape.ts";

const Item = Closed({ size: Type.Integer({ default: 1 }) });

test("a small value gets all its issues, and a huge one only its first", () => {
  const reader = shapeReader(Type.Array(Item));
  expect(reader.check([1, 2, 3]).issues).toHaveLength(3);
  expect(reader.check(Array(500_000).fill(1)).issues).toEqual([{ pointer: "/0", message: "must be object" }]);
});

test("defaults are filled in on a copy, under any key", () => {
  const given = JSON.parse('{"__proto__": {"size": null}}');
  expect(JSON.stringify(shapeReader(MapOf(Item)).parse(given))).toBe('{"__proto__":{"size":1}}');
  expect(JSON.stringify(given)).toBe('{"__proto__":{"size":null}}');
});
