import canonicalize from "canonicalize";
import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, digestOf, sameJson } from "../../../src/base/json/canonical.ts";
import { readJson } from "../../../src/base/json/read.ts";

test("is RFC 8785, as the canonicalize package writes it", () => {
  const agrees = (text) => {
    expect(canonicalJson(readJson(text).value)).toBe(canonicalize(JSON.parse(text)));
  };
  fc.assert(fc.property(fc.json({ stringUnit: "binary" }), agrees), { seed: 1, numRuns: 2000 });
  agrees('{"toJSON":1,"b":-0,"__proto__":{"10":1,"9":2},"\\ufb33":1,"😀":1e21}');
});

test.for([
  ['{"a":1,"b":2}', '{ "b": 2.0, "\\u0061": 1e0 }', true],
  ["9007199254740993", "90071992547409930e-1", true],
  ["-0", "0", true],
  ["9007199254740993", "9007199254740992", false],
  ["1e400", "1e401", false],
  ["1e9007199254740992", "1e9007199254740993", false],
  ["1e-400", "0", false],
  ['"\\ud800"', '"\\ufffd"', false],
  ['"é"', '"e\\u0301"', false],
  ["[1,2]", "[2,1]", false],
  ['{"a":null}', "{}", false],
])("%s equals %s: %s", ([a, b, same]) => {
  expect(sameJson(readJson(a).value, readJson(b).value)).toBe(same);
});

test("a digest is the prefixed SHA-256", () => {
  expect(digestOf("abc")).toBe("sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
});
