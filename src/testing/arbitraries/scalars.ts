// Numbers and strings for a JSON Schema, drawn mostly from the edges of its limits and of given hints.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";

/** Values that the code under test compares with. */
export interface Literals {
  numbers: number[];
  strings: string[];
  /** Whether it compares the value's length with these numbers. */
  counted?: boolean;
}

const STEPS = [0, 1, -1, 0.01, -0.01, 0.5, -0.5, 0.001, -0.001];
const COMMON_NUMBERS = [0, 1, -1, 2, 100, 1e6, -1e6, 2 ** 31, Number.MAX_SAFE_INTEGER];
const COMMON_STRINGS = ["", " ", "a", "0", "null", "true", "*", "/", "..", "a@example.com", "https://example.com/"];
const JOINTS = ["", "/", ".", "@", " ", ",", "; ", "\n", "/../", "?", "#"];
const MAX_HINTED_LENGTH = 5000;
const DAY_MS = 86_400_000;

const FORMATS: Record<string, () => Arbitrary<string>> = {
  "date-time": () => instants(),
  date: () => instants().map((text) => text.slice(0, 10)),
  time: () => instants().map((text) => text.slice(11)),
  email: fc.emailAddress,
  hostname: fc.domain,
  ipv4: fc.ipV4,
  ipv6: fc.ipV6,
  uri: fc.webUrl,
  url: fc.webUrl,
  uuid: fc.uuid,
};

function instants(): Arbitrary<string> {
  const range = { min: new Date("2000-01-01"), max: new Date("2060-01-01"), noInvalidDate: true };
  return fc.date(range).map((date) => date.toISOString());
}

export const numberIn = (value: unknown): number | undefined =>
  Number.isFinite(Number(value ?? Number.NaN)) && typeof value !== "boolean" ? Number(value) : undefined;

/** Takes the dust of binary arithmetic off a decimal. */
const tidy = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(15))) || 0;

/** Choices with nothing to choose from are left out. */
export function weighted<T>(...choices: [weight: number, arbitrary: Arbitrary<T> | undefined][]): Arbitrary<T> {
  return fc.oneof(...choices.flatMap(([weight, arbitrary]) => (arbitrary ? { weight, arbitrary } : [])));
}

/** By index, since a list of hints can be longer than a list of arguments may. */
export function anyOf<T>(values: readonly T[]): Arbitrary<T> | undefined {
  return values.length > 0 ? fc.noBias(fc.nat(values.length - 1)).map((index) => values[index] as T) : undefined;
}

function around(edges: Arbitrary<number> | undefined, steps = [0, 0, ...STEPS]): Arbitrary<number> | undefined {
  return edges && fc.tuple(edges, fc.noBias(fc.constantFrom(...steps))).map(([edge, step]) => edge + step);
}

export function numbersOf(schema: JsonObject, near: Literals, all: Literals, whole: boolean): Arbitrary<number> {
  const limits = [schema.minimum, schema.exclusiveMinimum, schema.maximum, schema.exclusiveMaximum].map(numberIn);
  const low = limits[0] ?? limits[1] ?? Number.NEGATIVE_INFINITY;
  const high = limits[2] ?? limits[3] ?? Number.POSITIVE_INFINITY;
  const unit = numberIn(schema.multipleOf) ?? (whole ? 1 : undefined);
  const edges = anyOf([...limits.filter((limit) => limit !== undefined), ...COMMON_NUMBERS]) as Arbitrary<number>;
  const hinted = weighted([3, anyOf(near.numbers)], [3, anyOf(all.numbers)], [1, edges]);
  // A limit is often written as two numbers, such as 5 * 100, or lies between two.
  const combined = fc
    .tuple(hinted, hinted, fc.nat(5))
    .map(([a, b, how]) => [a * b, a / b, a + b, a - b, (a + b) / 2, -a][how] as number);
  const from = Number.isFinite(low) ? low : Math.min(high, 0) - 1000;
  const to = Number.isFinite(high) ? high : Math.max(low, 0) + 10_000;
  const spread = fc.nat(1e6).map((part) => from + ((to - from) * part) / 1e6);
  // A comparison that is off by one is wrong only at its own number, or beside it.
  const closest = around(anyOf(near.numbers), [0, 0, 1, -1]);
  return fc
    .tuple(weighted([9, closest], [6, around(hinted)], [2, around(combined)], [1, spread]), fc.boolean())
    .map(([drawn, up]) => {
      const value =
        Number.isFinite(drawn) && drawn >= low && drawn <= high
          ? drawn
          : from + ((Math.abs(drawn) || 0) % (to - from) || 0);
      return tidy(unit ? (up ? Math.ceil : Math.floor)(tidy(value / unit)) * unit : value);
    });
}

/** Sizes at and beside the hints, within the limits. */
export function sizesNear(numbers: number[], least: number, most: number): Arbitrary<number> | undefined {
  const sizes = numbers.flatMap((size) => [size - 1, size, size + 1]);
  return anyOf(sizes.filter((size) => Number.isInteger(size) && size >= least && size <= most));
}

/** The day before and the day after a text that starts with a date, written as it is. */
function daysBeside(text: string): string[] {
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text.slice(0, 10)) : Number.NaN;
  if (Number.isNaN(time)) return [];
  return [time - DAY_MS, time + DAY_MS].map((day) => new Date(day).toISOString().slice(0, 10) + text.slice(10));
}

function matching(pattern: unknown): Arbitrary<string> | undefined {
  try {
    return typeof pattern === "string" ? fc.stringMatching(new RegExp(pattern)) : undefined;
  } catch {
    // fast-check has no lookarounds. Other strings may match all the same.
    return undefined;
  }
}

export function stringsOf(schema: JsonObject, near: Literals, all: Literals): Arbitrary<string> {
  const minLength = numberIn(schema.minLength) ?? 0;
  const maxLength = Math.max(minLength, Math.min(numberIn(schema.maxLength) ?? MAX_HINTED_LENGTH, MAX_HINTED_LENGTH));
  const hinted = weighted([4, anyOf(near.strings)], [4, anyOf(all.strings)], [1, anyOf(COMMON_STRINGS)]);
  const filler = weighted([1, hinted], [2, fc.constantFrom("", "a", "x.example", "https://", "https://x.example")]);
  const joint = fc.noBias(fc.constantFrom(...JOINTS));
  const format = String(schema.format);
  const patterned = matching(schema.pattern);
  const formed = patterned ?? (Object.hasOwn(FORMATS, format) ? FORMATS[format]?.() : undefined);
  const sized = (sizes: number[]) => sizesNear(sizes, minLength, maxLength)?.map((size) => "a".repeat(size));
  const strings = weighted<string>(
    [20, formed],
    [14, anyOf(near.strings)],
    [10, anyOf(near.strings.flatMap(daysBeside))],
    [30, near.counted ? sized(near.numbers) : undefined],
    [8, hinted],
    [2, fc.tuple(hinted, joint, filler).map((parts) => parts.join(""))],
    [2, fc.tuple(filler, joint, hinted).map((parts) => parts.join(""))],
    [1, fc.tuple(hinted, fc.boolean()).map(([text, up]) => (up ? text.toUpperCase() : text.toLowerCase()))],
    [2, numbersOf({}, near, all, false).map(String)],
    [1, sized([...near.numbers, ...all.numbers, Number(schema.maxLength), minLength])],
    [minLength > 1 ? 8 : 1, fc.string({ minLength, maxLength: Math.min(maxLength, minLength + 12) })],
    [1, fc.string({ unit: "grapheme", maxLength: 4 })],
  );
  if (!patterned) return strings;
  // Mended here, since an object with ten such fields would almost never fit by chance.
  const pattern = new RegExp(String(schema.pattern));
  return fc.tuple(strings, patterned).map(([text, fitting]) => (pattern.test(text) ? text : fitting));
}
