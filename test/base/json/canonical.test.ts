import canonicalize from "canonicalize";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bodyDigest, canonicalJson, digestOf, sameJson } from "../../../src/base/json/canonical.ts";
import { shareRun } from "../../../src/base/json/frozen.ts";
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

test("a body's digest is that of its canonical text, whichever runs it shares with earlier bodies", () => {
  const runs = fc.array(fc.array(fc.record({ content: fc.jsonValue() }), { minLength: 1, maxLength: 3 }), {
    minLength: 3,
    maxLength: 3,
  });
  const body = fc.record({
    fields: fc.dictionary(fc.constantFrom("max_tokens", "model", "é"), fc.jsonValue()),
    pieces: fc.array(fc.oneof(fc.nat(2), fc.string()), { maxLength: 5 }),
  });
  fc.assert(
    fc.property(runs, fc.array(body), (given, bodies) => {
      const shared = given.map(shareRun);
      for (const { fields, pieces } of [...bodies, ...bodies]) {
        const value = { ...fields, messages: pieces.flatMap((piece) => shared[piece] ?? piece) };
        expect(bodyDigest(value)).toBe(digestOf(canonicalJson(value)));
      }
    }),
  );
  expect(bodyDigest(null)).toBe(digestOf("null"));
});

test("a digest is the prefixed SHA-256", () => {
  expect(digestOf("abc")).toBe("sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
});
