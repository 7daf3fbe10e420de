// `units.parse` and `units.parse_bytes`, in exact arithmetic.

import { ExactNumber } from "../../base/json/value.ts";
import type { Builtin, Value } from "./value.ts";
import { asString } from "./value.ts";

type Fraction = [numerator: bigint, denominator: bigint];

const AMOUNT = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,4}))?([A-Za-z]*)$/;
const PREFIXES = "kmgtpe";
const PLACES = 10;

function readAmount(operand: Value | undefined): [Fraction, unit: string] {
  const parts = AMOUNT.exec(asString(operand).replaceAll('"', ""));
  if (!parts) throw new SyntaxError("the text is not a number and a unit, with no space between");
  const [, sign, whole = "", fraction = "", exponent = "0", unit = ""] = parts;
  const digits = BigInt(whole + fraction) * (sign === "-" ? -1n : 1n);
  const shift = BigInt(exponent) - BigInt(fraction.length);
  return [shift < 0n ? [digits, 10n ** -shift] : [digits * 10n ** shift, 1n], unit];
}

function multiplier(unit: string, pattern: RegExp): bigint {
  if (unit === "") return 1n;
  const [, prefix, binary] = pattern.exec(unit.toLowerCase()) ?? [];
  if (!prefix) throw new SyntaxError("the unit is not known");
  return (binary ? 1024n : 1000n) ** BigInt(PREFIXES.indexOf(prefix) + 1);
}

function decimal([numerator, denominator]: Fraction): ExactNumber {
  if (numerator % denominator === 0n) return new ExactNumber(String(numerator / denominator));
  const size = numerator < 0n ? -numerator : numerator;
  const digits = String((size * 10n ** BigInt(PLACES) * 2n + denominator) / (denominator * 2n)).padStart(
    PLACES + 1,
    "0",
  );
  return new ExactNumber(`${numerator < 0n ? "-" : ""}${digits.slice(0, -PLACES)}.${digits.slice(-PLACES)}`);
}

function parse(text: Value | undefined, milli: Fraction): ExactNumber {
  const [[numerator, denominator], unit] = readAmount(text);
  const [times, over] = unit === "m" ? milli : [multiplier(unit, /^([kmgtpe])(i?)$/), 1n];
  return decimal([numerator * times, denominator * over]);
}

/** OPA's `m` is the 64-bit float nearest to a thousandth, which shows in the digits of a large amount. */
export const parseUnitsAsOpa = ([text]: Value[]): ExactNumber => parse(text, [1152921504606847n, 2n ** 60n]);

export const UNITS: Record<string, Builtin> = {
  "units.parse": ([text]) => parse(text, [1n, 1000n]),
  "units.parse_bytes": ([text]) => {
    const [[numerator, denominator], unit] = readAmount(text);
    return new ExactNumber(String((numerator * multiplier(unit, /^([kmgtpe])(i?)b?$/)) / denominator));
  },
};
