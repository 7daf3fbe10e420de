// Arithmetic as in `opa eval`: binary fractions of 64 significant bits, like Go's `big.Float`.
// OPA's WASM calculates in decimal, rounds otherwise, and aborts past 32 bits.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber } from "../../base/json/value.ts";
import { type Decimal, fixed, general } from "./print.ts";
import {
  asItems,
  asNumber,
  asString,
  type Correction,
  checkInt64,
  isInteger,
  replacedBy,
  UNCORRECTED,
  type Value,
} from "./value.ts";

/** Exact. The denominator is positive. */
export type Ratio = readonly [numerator: bigint, denominator: bigint];

const BITS = 64;
/** Beyond these, OPA's own reading of a number is inexact, and the work is without bound. */
const MAX_EXPONENT = 400;
const MAX_DIGITS = 400;

export const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);
const bitLength = (value: bigint): number => value.toString(2).length;

function ratioOf({ text }: ExactNumber): Ratio {
  const [digits = "0", power = "0"] = decimalValue(text).split("e");
  if (digits.length > MAX_DIGITS || Math.abs(Number(power)) > MAX_EXPONENT) {
    throw new RangeError(`a number has over ${MAX_DIGITS} digits, or an exponent beyond ${MAX_EXPONENT}`);
  }
  const scale = 10n ** magnitude(BigInt(power));
  return Number(power) < 0 ? [BigInt(digits), scale] : [BigInt(digits) * scale, 1n];
}

/** The size as `mantissa * 2 ** -shift`, with a tie going to the even mantissa. */
function toBinary([numerator, denominator]: Ratio): { mantissa: bigint; shift: bigint } {
  const size = magnitude(numerator);
  for (let shift = BigInt(BITS - bitLength(size) + bitLength(denominator)); ; shift--) {
    const [top, bottom] = shift < 0n ? [size, denominator << -shift] : [size << shift, denominator];
    const [floor, twiceRest] = [top / bottom, (top % bottom) * 2n];
    const mantissa = twiceRest > bottom || (twiceRest === bottom && floor % 2n === 1n) ? floor + 1n : floor;
    if (bitLength(mantissa) <= BITS) return { mantissa, shift };
  }
}

export function rounded(ratio: Ratio): Ratio {
  const { mantissa, shift } = toBinary(ratio);
  const signed = ratio[0] < 0n ? -mantissa : mantissa;
  return shift < 0n ? [signed << -shift, 1n] : [signed, 1n << shift];
}

function decimal(mantissa: bigint, shift: bigint): Decimal {
  const digits = String(shift < 0n ? mantissa << -shift : mantissa * 5n ** shift);
  return { digits: digits.replace(/0+$/, ""), point: digits.length - Math.max(Number(shift), 0) };
}

/** The fewest digits that lie nearer to this float than to its neighbours, chosen as Go chooses them. */
function shortest(ratio: Ratio): Decimal {
  const { mantissa, shift } = toBinary(ratio);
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

const MAX_SHIFT = 1024n;
const MAX_RANGE = 1_000_000n;
const RADIXES = ["2", "8", "10", "16"];
const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$/;

const asFloat = (value: Value | undefined): Ratio => rounded(ratioOf(asNumber(value)));
const whole = (value: bigint): ExactNumber => new ExactNumber(String(value));
const truncated = ([numerator, denominator]: Ratio): bigint => numerator / denominator;

const add = ([a, b]: Ratio, [c, d]: Ratio): Ratio => [a * d + c * b, b * d];
const subtract = (left: Ratio, [c, d]: Ratio): Ratio => add(left, [-c, d]);
const multiply = ([a, b]: Ratio, [c, d]: Ratio): Ratio => [a * c, b * d];

function divide([a, b]: Ratio, [c, d]: Ratio): Ratio {
  if (c === 0n) throw new RangeError("division by zero");
  return [a * d * (c < 0n ? -1n : 1n), b * magnitude(c)];
}

function asWhole(value: Value | undefined): bigint {
  const [numerator, denominator] = ratioOf(asNumber(value));
  if (denominator !== 1n) throw new RangeError("an operand must be a whole number");
  return checkInt64(numerator);
}

/** Whole numbers of up to 15 digits, which the WASM adds and subtracts as OPA does. */
const isSmall = (value: Value | undefined): boolean => value instanceof ExactNumber && /^-?\d{1,15}$/.test(value.text);

/** On these OPA adds, subtracts and multiplies as integers, which have no negative zero. */
const isTiny = (value: Value): boolean => value instanceof ExactNumber && /^-?\d{1,3}$/.test(value.text);

/** From whether each operand is negative, says whether a result of zero is `-0`, as in IEEE 754. */
type ZeroSign = (negative: boolean[]) => boolean;

const oddlyMany: ZeroSign = (negative) => negative.filter(Boolean).length % 2 === 1;

function withZeroSign(result: ExactNumber, operands: Value[], sign: ZeroSign): ExactNumber {
  const isNegativeZero = result.text === "0" && sign(operands.map((each) => asNumber(each).text.startsWith("-")));
  return isNegativeZero ? new ExactNumber("-0") : result;
}

const binary = (operation: typeof add, sign: ZeroSign): Correction =>
  replacedBy((operands) => {
    const result = numberOf(operation(asFloat(operands[0]), asFloat(operands[1])));
    return operation !== divide && operands.every(isTiny) ? result : withZeroSign(result, operands, sign);
  });

const additive =
  (operation: typeof add, sign: ZeroSign): Correction =>
  (operands, doubt) =>
    operands.typeAt(0) === "set" || operands.all().every(isSmall)
      ? UNCORRECTED
      : binary(operation, sign)(operands, doubt);

const unary = (operation: (value: Ratio) => Ratio): Correction =>
  replacedBy(([value]) => numberOf(operation(asFloat(value))));

/** Rounds up or down. OPA 1.17 takes a number between -1 and 0 for a positive one. */
const toWhole =
  (side: bigint): Correction =>
  (operands, doubt) => {
    const [numerator, denominator] = asFloat(operands.at(0));
    if (numerator < 0n && -numerator < denominator) doubt("OPA rounds a number between -1 and 0 wrongly");
    return whole(checkInt64(numerator / denominator + ((numerator % denominator) * side > 0n ? side : 0n)));
  };

const bitwise = (operation: (left: bigint, right: bigint) => bigint): Correction =>
  replacedBy(([left, right]) => whole(operation(asWhole(left), asWhole(right))));

function checkShift(places: bigint): bigint {
  if (places < 0n || places > MAX_SHIFT) throw new RangeError(`a shift must be from 0 to ${MAX_SHIFT}`);
  return places;
}

const fold = (items: Value[], operation: typeof add, start: bigint): ExactNumber =>
  numberOf(items.reduce<Ratio>((total, item) => rounded(operation(total, asFloat(item))), [start, 1n]));

function sum([collection]: Value[]): ExactNumber {
  const items = asItems(collection).map(asNumber);
  if (!items.every(isInteger)) return fold(items, add, 0n);
  // OPA lets such a sum wrap around.
  return whole(checkInt64(items.reduce((total, item) => total + asWhole(item), 0n)));
}

function toNumber([value]: Value[]): Value {
  if (value === null || typeof value === "boolean") return whole(value ? 1n : 0n);
  if (value instanceof ExactNumber) return value;
  const text = asString(value);
  const [isNumeral, sign, padded = "", fraction, exponent = ""] = NUMERAL.exec(text) ?? [];
  if (!isNumeral || !Number.isFinite(Number(text))) throw new SyntaxError("the text is not a number");
  const digits = padded.replace(/^0+/, "") || "0";
  return new ExactNumber(`${sign === "-" ? sign : ""}${digits}${fraction ? `.${fraction}` : ""}${exponent}`);
}

function formatInt([value, base]: Value[]): string {
  if (!RADIXES.includes(asNumber(base).text)) throw new RangeError(`the base must be one of ${RADIXES.join(", ")}`);
  return truncated(asFloat(value)).toString(Number(base));
}

function range([first, last]: Value[]): ExactNumber[] {
  const [from, to] = [asWhole(first), asWhole(last)];
  const steps = magnitude(to - from);
  if (steps >= MAX_RANGE) throw new RangeError(`a range has at most ${MAX_RANGE} numbers`);
  return Array.from({ length: Number(steps) + 1 }, (_, step) => whole(from + BigInt(to < from ? -step : step)));
}

export const ARITHMETIC: Record<string, Correction> = {
  plus: additive(add, (negative) => negative.every(Boolean)),
  minus: additive(subtract, ([left, right]) => left === true && !right),
  mul: binary(multiply, oddlyMany),
  div: binary(divide, oddlyMany),
  rem: bitwise((left, right) => {
    if (right === 0n) throw new RangeError("division by zero");
    return left % right;
  }),
  abs: unary(([numerator, denominator]) => [magnitude(numerator), denominator]),
  round: unary((value) => [checkInt64(truncated(rounded(add(value, [value[0] < 0n ? -1n : 1n, 2n])))), 1n]),
  ceil: toWhole(1n),
  floor: toWhole(-1n),
  sum: replacedBy(sum),
  product: replacedBy(([collection]) => {
    const items = asItems(collection);
    return withZeroSign(fold(items, multiply, 1n), items, oddlyMany);
  }),
  to_number: replacedBy(toNumber),
  format_int: replacedBy(formatInt),
  "numbers.range": replacedBy(range),
  "bits.and": bitwise((left, right) => left & right),
  "bits.or": bitwise((left, right) => left | right),
  "bits.xor": bitwise((left, right) => left ^ right),
  "bits.lsh": bitwise((value, places) => value << checkShift(places)),
  "bits.rsh": bitwise((value, places) => value >> checkShift(places)),
  "bits.negate": replacedBy(([value]) => whole(~asWhole(value))),
};
