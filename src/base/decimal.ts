// Exact sums of decimals of zero or more, as whole numbers of a smallest unit.

import { decimalValue } from "./json/number.ts";

const PLACES = 18;
export const MAX_WHOLE_DIGITS = 30;

/** Of a JSON number's text. Undefined if it is negative, or too large. */
export function roundToUnits(text: string, round: "up" | "down"): bigint | undefined {
  const [, digits, power = "0"] = /^(\d+)(?:e(-?\d+))?$/.exec(decimalValue(text)) ?? [];
  if (digits === undefined || digits.length + Number(power) > MAX_WHOLE_DIGITS) return undefined;
  const shift = Number(power) + PLACES;
  if (shift >= 0) return BigInt(digits) * 10n ** BigInt(shift);
  // The last digit is never zero, so something is cut off.
  return BigInt(digits.slice(0, shift)) + (round === "up" ? 1n : 0n);
}

/** Of a text that `decimalOf` wrote. */
export function unitsOf(decimal: string): bigint {
  const [whole = "", fraction = ""] = decimal.split(".");
  return BigInt(whole + fraction.padEnd(PLACES, "0"));
}

/** With no exponent and no needless zero, such as `19.9`. */
export function decimalOf(units: bigint): string {
  const digits = String(units).padStart(PLACES + 1, "0");
  const fraction = digits.slice(-PLACES).replace(/0+$/, "");
  return digits.slice(0, -PLACES) + (fraction && `.${fraction}`);
}
