// Rego values as built-ins receive them, with numbers as written, sets apart from arrays, and keys of any type;
// and the checks of an operand's type, which the compiler cannot know for a call's arguments.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber, writeJson } from "../../base/json/value.ts";

export type Value = null | boolean | string | ExactNumber | Value[] | Set<Value> | Map<Value, Value>;

/** Gives JSON or throws. `clock` is `input.time.unix_ms`. */
export type Builtin = (operands: Value[], clock: () => number) => unknown;

/** Operands that are read from the WASM only when asked for. */
export interface Operands {
  typeAt(index: number): TypeName;
  at(index: number): Value;
  all(): Value[];
}

/** From a correction: the built-in's usual code is right for these operands. */
export const UNCORRECTED = Symbol("uncorrected");

/** Gives OPA's answer, which may be undefined, or `UNCORRECTED`, or throws. `doubt` reports a fault and goes on. */
export type Correction = (operands: Operands, doubt: (message: string) => void) => unknown;

/** A correction that always answers. */
export const replacedBy =
  (builtin: (operands: Value[]) => unknown): Correction =>
  (operands) =>
    builtin(operands.all());

const WORD = /[^\s,:\]}]+/y;
const WORDS = new Map<string, () => Value>([
  ["null", () => null],
  ["true", () => true],
  ["false", () => false],
  ["set()", () => new Set()],
]);

/** Reads well-formed JSON, and the sets and keys that OPA adds to it. */
export function readValue(text: string): Value {
  let at = 0;
  const peek = (): string => {
    while (text.charCodeAt(at) <= 0x20) at++;
    if (at >= text.length) throw new SyntaxError("the value ends early");
    return text.charAt(at);
  };
  const take = (char: string): boolean => peek() === char && ++at > 0;
  const string = (): string => {
    const start = at++;
    for (; at < text.length && text[at] !== '"'; at++) if (text[at] === "\\") at++;
    return JSON.parse(text.slice(start, ++at));
  };
  const braced = (): Value => {
    const members = new Set<Value>();
    const entries = new Map<Value, Value>();
    for (; !take("}"); take(",")) {
      const key = value();
      if (take(":")) entries.set(key, value());
      else members.add(key);
    }
    return members.size > 0 ? members : entries;
  };
  const value = (): Value => {
    if (peek() === '"') return string();
    if (take("{")) return braced();
    if (take("[")) {
      const items: Value[] = [];
      for (; !take("]"); take(",")) items.push(value());
      return items;
    }
    WORD.lastIndex = at;
    const word = WORD.exec(text)?.[0];
    if (!word) throw new SyntaxError(`unexpected ${peek()}`);
    at += word.length;
    const known = WORDS.get(word);
    return known ? known() : new ExactNumber(word);
  };
  return value();
}

/** The reverse of `readValue`. It also takes plain JSON. */
export function writeValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(writeValue)}]`;
  if (value instanceof Set) return value.size === 0 ? "set()" : `{${[...value].map(writeValue)}}`;
  if (value instanceof Map) return `{${[...value].map((entry) => entry.map(writeValue).join(":"))}}`;
  return value instanceof ExactNumber ? value.text : writeJson(value);
}

const TYPES = ["null", "boolean", "number", "string", "array", "object", "set"] as const;

export type TypeName = (typeof TYPES)[number];

export function typeOf(value: Value | undefined): TypeName {
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "boolean";
  if (value instanceof ExactNumber) return "number";
  if (Array.isArray(value)) return "array";
  if (value instanceof Map) return "object";
  return value instanceof Set ? "set" : "null";
}

function compareText(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** Digits are compared only where the two are the same as doubles. */
function compareNumbers(a: ExactNumber, b: ExactNumber): number {
  if (Number(a) !== Number(b)) return Number(a) < Number(b) ? -1 : 1;
  if (a.text === b.text) return 0;
  const [[left = "0", leftPower = "0"] = [], [right = "0", rightPower = "0"] = []] = [a, b].map(({ text }) =>
    decimalValue(text).split("e"),
  );
  // Past this many places, the larger exponent decides whatever the digits are.
  const most = left.length + right.length;
  const shift = Math.max(-most, Math.min(most, Number(leftPower) - Number(rightPower)));
  const scaled = (digits: string, places: number): bigint => BigInt(digits) * 10n ** BigInt(Math.max(places, 0));
  return Math.sign(Number(scaled(left, shift) - scaled(right, -shift)));
}

export function sortedEntries(object: Map<Value, Value>): [Value, Value][] {
  return [...object].sort(([a], [b]) => compareValues(a, b));
}

function partsOf(value: Value): Value[] {
  if (value instanceof Map) return sortedEntries(value).flat();
  if (value instanceof Set) return [...value].sort(compareValues);
  return Array.isArray(value) ? value : [];
}

/** OPA's total order. */
export function compareValues(a: Value, b: Value): number {
  const byType = TYPES.indexOf(typeOf(a)) - TYPES.indexOf(typeOf(b));
  if (byType !== 0) return byType;
  if (typeof a === "string") return compareText(a, b as string);
  if (typeof a === "boolean") return Number(a) - Number(b);
  if (a instanceof ExactNumber && b instanceof ExactNumber) return compareNumbers(a, b);
  const [left, right] = [partsOf(a), partsOf(b)];
  for (const [index, part] of left.slice(0, right.length).entries()) {
    const order = compareValues(part, right[index] ?? null);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

/** Whether it is written with no fraction or exponent. */
export function isInteger(number: ExactNumber): boolean {
  return /^-?\d+$/.test(number.text);
}

export function wrongType(value: Value | undefined, expected: string): TypeError {
  return new TypeError(`an operand must be ${expected}, not ${typeOf(value)}`);
}

export function asString(value: Value | undefined): string {
  if (typeof value !== "string") throw wrongType(value, "a string");
  return value;
}

export function asInt64(value: Value | undefined): bigint {
  const [digits = "0", exponent = "0"] = decimalValue(asNumber(value).text).split("e");
  if (Number(exponent) < 0) throw new RangeError("an operand must be a whole number");
  return checkInt64(BigInt(digits) * 10n ** BigInt(Math.min(Number(exponent), 20)));
}

/** Where OPA takes `2` and refuses `2.0`. */
export function asIntegerLiteral(value: Value | undefined): bigint {
  if (!isInteger(asNumber(value))) throw new RangeError("an operand must be written as a whole number");
  return asInt64(value);
}

export function checkInt64(value: bigint): bigint {
  if (BigInt.asIntN(64, value) !== value) throw new RangeError("a value is outside the 64-bit range");
  return value;
}

export function asNumber(value: Value | undefined): ExactNumber {
  if (!(value instanceof ExactNumber)) throw wrongType(value, "a number");
  return value;
}

/** An array's items, or a set's members in OPA's order. */
export function asItems(value: Value | undefined): Value[] {
  if (Array.isArray(value)) return value;
  if (value instanceof Set) return [...value].sort(compareValues);
  throw wrongType(value, "an array or a set");
}

export function asObject(value: Value | undefined): Map<Value, Value> {
  if (!(value instanceof Map)) throw wrongType(value, "an object");
  return value;
}

/** One string, or an array or set of them. */
export function asStrings(value: Value | undefined): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value) || value instanceof Set) return [...value].map(asString);
  throw wrongType(value, "a string, or an array or set of strings");
}
