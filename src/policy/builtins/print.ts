// Prints strings, floats and Rego values as Go and OPA do.

import { ExactNumber } from "../../base/json/value.ts";
import { compareValues, sortedEntries, type Value } from "./value.ts";

const ESCAPES: Record<string, string> = {
  "\x07": "\\a",
  "\b": "\\b",
  "\f": "\\f",
  "\n": "\\n",
  "\r": "\\r",
  "\t": "\\t",
  "\v": "\\v",
  '"': '\\"',
  "\\": "\\\\",
};
const UNPRINTABLE = /["\\]|[^ \p{L}\p{M}\p{N}\p{P}\p{S}]/gu;
const NOT_ASCII = /["\\]|[^ -~]/gu;

export function quote(text: string, asciiOnly = false): string {
  const escaped = text.replace(asciiOnly ? NOT_ASCII : UNPRINTABLE, (char) => {
    const code = char.codePointAt(0) ?? 0;
    const [prefix, width] = code < 0x80 ? ["x", 2] : code <= 0xffff ? ["u", 4] : ["U", 8];
    return ESCAPES[char] ?? `\\${prefix}${code.toString(16).padStart(width, "0")}`;
  });
  return `"${escaped}"`;
}

export function printValue(value: Value): string {
  if (typeof value === "string") return quote(value);
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(printValue).join(", ")}]`;
  if (value instanceof Set) {
    return value.size === 0 ? "set()" : `{${[...value].sort(compareValues).map(printValue).join(", ")}}`;
  }
  if (!(value instanceof Map)) return String(value);
  const members = sortedEntries(value).map(([key, member]) => `${printValue(key)}: ${printValue(member)}`);
  return `{${members.join(", ")}}`;
}

/** The value is `0.DIGITS` times ten to the `point`. No trailing zeros. */
export interface Decimal {
  digits: string;
  point: number;
}

function decimalOf(exponential: string): Decimal {
  const [mantissa = "", exponent] = exponential.split("e");
  return { digits: mantissa.replace(".", "").replace(/0+$/, ""), point: Number(exponent) + 1 };
}

/** Go rounds a tie to the even digit, and JavaScript rounds it up. */
function round({ digits, point }: Decimal, kept: number): Decimal {
  if (kept >= digits.length) return { digits, point };
  if (kept < 0) return { digits: "", point: 1 };
  const head = BigInt(digits.slice(0, kept));
  const rest = digits.slice(kept);
  const rounded = rest > "5" || (rest === "5" && head % 2n === 1n) ? head + 1n : head;
  if (rounded === 0n) return { digits: "", point: 1 };
  return { digits: String(rounded).replace(/0+$/, ""), point: point + String(rounded).length - kept };
}

export function fixed({ digits, point }: Decimal, places: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = point < 0 ? "0".repeat(-point) + digits : digits.slice(point);
  return places > 0 ? `${whole}.${fraction.padEnd(places, "0")}` : whole;
}

function scientific({ digits, point }: Decimal, places: number): string {
  const exponent = String(Math.abs(point - 1)).padStart(2, "0");
  return `${fixed({ digits, point: 1 }, places)}e${point < 1 ? "-" : "+"}${exponent}`;
}

/** Go's `%e`, `%f` and `%g` of a number that is not negative. */
export function printFloat(size: number, verb: "e" | "f" | "g", precision?: number): string {
  const exact = decimalOf(size.toExponential(100));
  if (verb === "f") return fixed(round(exact, exact.point + (precision ?? 6)), precision ?? 6);
  if (verb === "e") return scientific(round(exact, (precision ?? 6) + 1), precision ?? 6);
  const decimal = precision === undefined ? decimalOf(size.toExponential()) : round(exact, precision || 1);
  return general(decimal, precision === undefined ? 6 : precision || 1);
}

/** Go's `%g`: with an exponent if the number is tiny, or has more than `limit` digits before the point. */
export function general(decimal: Decimal, limit: number): string {
  const { digits, point } = decimal;
  return point - 1 < -4 || point - 1 >= limit
    ? scientific(decimal, digits.length - 1)
    : fixed(decimal, digits.length - point);
}
