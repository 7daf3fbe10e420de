import fc from "fast-check";
import { expect, test } from "vitest";
import { onlyMembers } from "../../../src/base/json/members.ts";
import { readJson } from "../../../src/base/json/read.ts";

test("cutting members from a text leaves the others as they were", () => {
  const key = fc.oneof(fc.constantFrom("a", "b", ",", "}", '"'), fc.string());
  const property = fc.property(fc.dictionary(key, fc.jsonValue()), fc.array(key), fc.nat(2), (value, keys, indent) => {
    const text = ` ${JSON.stringify(value, null, indent).replace('"a":', '"\\u0061" :')}\n`;
    const rest = Object.entries(JSON.parse(text)).filter(([name]) => !keys.includes(name));
    expect(
      Object.entries(JSON.parse(onlyMembers(text, readJson(text).members, (name) => !keys.includes(name)))),
    ).toEqual(rest);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
