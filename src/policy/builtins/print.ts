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

/** The code points that Unicode 15.1 to 17 added. Node prints them, but OPA 1.17 knows only 15.0 and escapes them. */
const NEWER_RANGES = `
  88f 897 c5c cdc 1acf-1aeb 1b4e-1b4f 1b7f 1c89-1c8a 20c1 2427-2429 2b96 2ffc-2fff 31e4-31ef a7cb-a7cf a7d2 a7d4
  a7da-a7f1 fbc3-fbd2 fd90-fd91 fdc8-fdce 105c0-105f3 10940-10959 10d40-10d8f 10ec2-10efc 11380-113e2 116d0-116e3
  11b60-11bf9 11db0-11de9 11f5a 13460-143fa 16100-16139 16d40-16d79 16ea0-16ed3 16ff2-16ff6 187f8-187ff 18cff
  18d09-18df2 1cc00-1cef0 1e5d0-1e6ff 1f6d8 1f777-1f77a 1f8b2-1f8d8 1fa54-1fa57 1fa89-1fa8f 1fabe 1fac6-1facd
  1fadc-1fadf 1fae9-1faef 1fbcb-1fbef 1fbfa 2b73a-2b73f 2cea2-2cead 2ebf0-2ee5d 323b0-33479`;
const NEWER = new RegExp(`[${NEWER_RANGES.replace(/\s*(\w+)/g, "\\u{$1}")}]`, "gu");

export const hasNewerCharacter = (text: string): boolean => text.search(NEWER) >= 0;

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

/** `printValue`, with the escapes of OPA's version of Unicode. */
export const printAsOpa = (value: Value): string =>
  printValue(value).replace(NEWER, (char) => quote(char, true).slice(1, -1));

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
