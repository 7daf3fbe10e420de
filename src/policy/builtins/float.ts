// OPA's numbers while it calculates: binary fractions of 64 significant bits, as in Go's `big.Float`.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber } from "../../base/json/value.ts";
import { type Decimal, fixed, general } from "./print.ts";

/** Exact. The denominator is positive. */
export type Ratio = readonly [numerator: bigint, denominator: bigint];

const BITS = 64;
/** Beyond these, OPA's own reading of a number is inexact, and the work is without bound. */
const MAX_EXPONENT = 400;
const MAX_DIGITS = 400;

export const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);
const bitLength = (value: bigint): number => value.toString(2).length;

export function ratioOf({ text }: ExactNumber): Ratio {
  const [digits = "0", power = "0"] = decimalValue(text).split("e");
  if (digits.length > MAX_DIGITS || Math.abs(Number(power)) > MAX_EXPONENT) {
    throw new RangeError(`a number has over ${MAX_DIGITS} digits, or an exponent beyond ${MAX_EXPONENT}`);
  }
  const scale = 10n ** magnitude(BigInt(power));
  return Number(power) < 0 ? [BigInt(digits), scale] : [BigInt(digits) * scale, 1n];
}

/** The size as `mantissa * 2 ** -shift`, with a tie going to the even mantissa. */
function binary([numerator, denominator]: Ratio): { mantissa: bigint; shift: bigint } {
  const size = magnitude(numerator);
  for (let shift = BigInt(BITS - bitLength(size) + bitLength(denominator)); ; shift--) {
    const [top, bottom] = shift < 0n ? [size, denominator << -shift] : [size << shift, denominator];
    const [floor, twiceRest] = [top / bottom, (top % bottom) * 2n];
    const mantissa = twiceRest > bottom || (twiceRest === bottom && floor % 2n === 1n) ? floor + 1n : floor;
    if (bitLength(mantissa) <= BITS) return { mantissa, shift };
  }
}

export function rounded(ratio: Ratio): Ratio {
  const { mantissa, shift } = binary(ratio);
  const signed = ratio[0] < 0n ? -mantissa : mantissa;
  return shift < 0n ? [signed << -shift, 1n] : [signed, 1n << shift];
}

function decimal(mantissa: bigint, shift: bigint): Decimal {
  const digits = String(shift < 0n ? mantissa << -shift : mantissa * 5n ** shift);
  return { digits: digits.replace(/0+$/, ""), point: digits.length - Math.max(Number(shift), 0) };
}

/** The fewest digits that lie nearer to this float than to its neighbours, chosen as Go chooses them. */
function shortest(ratio: Ratio): Decimal {
  const { mantissa, shift } = binary(ratio);
  const near = (halves: bigint): Decimal => decimal(mantissa * 2n + halves, shift + 1n);
  const [{ digits: lower }, { digits, point }, { digits: upper }] = [near(-1n), near(0n), near(1n)];
  const inclusive = mantissa % 2n === 0n;
  for (let kept = 1; kept < digits.length; kept++) {
    const [low = 0, digit = 0, high = 0] = [lower, digits, upper].map((each) => Number(each[kept - 1] ?? 0));
    const mayFall = low !== digit || (inclusive && kept === lower.length);
    const mayRise = digit !== high && (inclusive || digit + 1 < high || kept < upper.length);
    if (!mayFall && !mayRise) continue;
    const rest = digits.slice(kept);
    const rises = mayRise && (!mayFall || rest > "5" || (rest === "5" && digit % 2 === 1));
    const head = String(BigInt(digits.slice(0, kept)) + (rises ? 1n : 0n));
    return { digits: head.replace(/0+$/, ""), point: point + head.length - kept };
  }
  return { digits, point };
}

/** Rounds it, and writes it as OPA does. */
export function numberOf(exact: Ratio): ExactNumber {
  const [numerator, denominator] = rounded(exact);
  const isWhole = numerator % denominator === 0n;
  if (isWhole && bitLength(magnitude(numerator / denominator)) < BITS) {
    return new ExactNumber(String(numerator / denominator));
  }
  const digits = shortest(exact);
  return new ExactNumber((numerator < 0n ? "-" : "") + (isWhole ? fixed(digits, 0) : general(digits, 6)));
}
