// Arithmetic on JSON numbers as they are written, where doubles would round.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber } from "../../base/json/value.ts";

export type Numeric = number | ExactNumber;

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === "number" || value instanceof ExactNumber;
}

/** The value is `sign * digits * 10 ** exponent`, and `digits` neither starts nor ends with a zero. */
export function partsOf(value: Numeric): { sign: number; digits: string; exponent: number } {
  const text = decimalValue(value instanceof ExactNumber ? value.text : String(value));
  if (text === "0") return { sign: 0, digits: "", exponent: 0 };
  const negative = text.startsWith("-");
  const mark = text.indexOf("e");
  return {
    sign: negative ? -1 : 1,
    digits: text.slice(Number(negative), mark),
    exponent: Number(text.slice(mark + 1)),
  };
}

/** Negative, zero or positive, as `a` is below, at or above `b`. */
export function compare(a: Numeric, b: Numeric): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  const [x, y] = [partsOf(a), partsOf(b)];
  if (x.sign !== y.sign) return x.sign - y.sign;
  const magnitude = x.digits.length + x.exponent - (y.digits.length + y.exponent);
  return x.sign * (magnitude || Number(x.digits > y.digits) - Number(x.digits < y.digits));
}

export function isWhole(value: Numeric): boolean {
  return typeof value === "number" ? Number.isInteger(value) : partsOf(value).exponent >= 0;
}

export function isMultiple(value: Numeric, divisor: Numeric): boolean {
  const [x, y] = [partsOf(value), partsOf(divisor)];
  if (x.sign === 0) return true;
  if (x.exponent < y.exponent) return false;
  // Powers of ten bring only twos and fives, and the divisor has fewer than four of either for each digit.
  const shift = Math.min(x.exponent - y.exponent, 4 * y.digits.length);
  return (BigInt(x.digits) * 10n ** BigInt(shift)) % BigInt(y.digits) === 0n;
}
