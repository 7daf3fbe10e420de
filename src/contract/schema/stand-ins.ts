// Lets ajv, which knows only doubles, validate a value with numbers that a double cannot hold.
// Every number becomes its position in a list, plus a half if it is not whole: ajv reads no more than that of a number.

import { ExactNumber, isObject } from "../../base/json/value.ts";
import { isNumeric, isWhole, type Numeric, partsOf } from "./decimal.ts";

/** Past this, an exponent is itself rounded. */
const MAX_EXPONENT = 1e15;

export interface Substitution {
  value: unknown;
  exact(value: unknown): unknown;
}

function mapNumbers(value: unknown, replace: (number: Numeric) => Numeric): unknown {
  if (isNumeric(value)) return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapNumbers(item, replace));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, mapNumbers(member, replace)]));
}

function someNumber(value: unknown, test: (number: Numeric) => boolean): boolean {
  if (isNumeric(value)) return test(value);
  return typeof value === "object" && value !== null && Object.values(value).some((inner) => someNumber(inner, test));
}

/** Nothing, if some number is beyond exact arithmetic. */
export function substitute(original: unknown): Substitution | undefined {
  if (!someNumber(original, (number) => number instanceof ExactNumber))
    return { value: original, exact: (same) => same };
  if (someNumber(original, (number) => Math.abs(partsOf(number).exponent) > MAX_EXPONENT)) return undefined;
  const numbers: Numeric[] = [];
  return {
    value: mapNumbers(original, (number) => numbers.push(number) - (isWhole(number) ? 1 : 0.5)),
    exact: (part) => mapNumbers(part, (standIn) => numbers[Math.floor(Number(standIn))] as Numeric),
  };
}
