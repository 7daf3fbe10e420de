import fc from "fast-check";
import { expect, test } from "vitest";
import { ExactNumber, writeJson } from "../../src/base/json/value.ts";
import { compare, isMultiple, isWhole } from "../../src/contract/schema/decimal.ts";
import { readArguments } from "../../src/judge/arguments.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { anyText, damaged } from "./texts.ts";

allowLongRuns();

const LIMITS = { argument_bytes: 1_000_000, json_depth: 128 };
const codesOf = (text) => readArguments(text, LIMITS).doubts.map(({ code }) => code);
const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2, stringUnit: "binary" })).map(JSON.stringify);

function parsedObject(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Array || typeof value !== "object" ? undefined : (value ?? undefined);
  } catch {
    return undefined;
  }
}

test("arguments are read as JSON.parse reads them, or are doubted", () => {
  const text = fc.oneof(anyText, fc.json(), damaged(object, [...'{}[]",:\\ 0e-\ufeff\ud800', "\\ud800", '"":0,']));
  const agrees = (text) => {
    const [{ value }, expected] = [readArguments(text, LIMITS), parsedObject(text)];
    if (expected) expect(JSON.stringify(JSON.parse(writeJson(value)))).toBe(JSON.stringify(expected));
    else expect([value, codesOf(text)]).toEqual([undefined, ["arguments_invalid"]]);
  };
  fc.assert(fc.property(text, agrees), runs(1000));
});

test("a sound object raises no doubt, and a flaw at any depth raises its own", () => {
  const flaw = fc.constantFrom(
    ["1.10", []],
    ['"\\ud83d\\ude00 \\\\ud83d"', []],
    ['{"a":1,"\\u0061":1}', ["arguments_invalid"]],
    ['{"__proto__":1,"__proto__":1}', ["arguments_invalid"]],
    ['"\\uDE00"', ["arguments_invalid"]],
    ['{"\\ud83d":0}', ["arguments_invalid"]],
    ['"\ud83d"', ["arguments_invalid"]],
    ["9007199254740993", ["number_inexact"]],
    ["1e999", ["number_inexact"]],
  );
  const finds = ([inner, codes], around) => {
    const nest = (text, [other, listed]) => (listed ? `[${other}, ${text}]` : `{"b": ${text}, "c": ${other}}`);
    expect(codesOf(`{"a":${around.reduce(nest, inner)}}`)).toEqual(codes);
  };
  fc.assert(fc.property(flaw, fc.array(fc.tuple(object, fc.boolean()), { maxLength: 3 }), finds), runs(300));
});

test("numbers are compared and divided exactly, however they are spelled", () => {
  const digits = fc.oneof(fc.bigInt(-30n, 30n), fc.bigInt(-(10n ** 22n), 10n ** 22n));
  const number = fc
    .tuple(digits, fc.nat(4), fc.nat(2), fc.integer({ min: -6, max: 6 }))
    .map(([n, point, zeros, power]) => {
      const size = String(n < 0n ? -n : n).padStart(point + 1, "0");
      const fraction = size.slice(size.length - point) + "0".repeat(zeros);
      const text = `${n < 0n ? "-" : ""}${size.slice(0, size.length - point)}${fraction && "."}${fraction}e${power}`;
      return { written: new ExactNumber(text), scaled: n * 10n ** BigInt(10 + power - point) };
    });
  const agrees = (a, b) => {
    expect(Math.sign(compare(a.written, b.written)) + 0).toBe(Math.sign(Number(a.scaled - b.scaled)));
    expect(isWhole(a.written)).toBe(a.scaled % 10n ** 10n === 0n);
    if (b.scaled > 0n) expect(isMultiple(a.written, b.written)).toBe(a.scaled % b.scaled === 0n);
  };
  fc.assert(fc.property(number, number, agrees), runs(1000));
});
