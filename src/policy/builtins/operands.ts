// Checks the types of a built-in's operands, which the compiler cannot know for a call's arguments.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber } from "../../base/json/value.ts";
import { compareValues, isInteger, typeOf, type Value } from "./value.ts";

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
