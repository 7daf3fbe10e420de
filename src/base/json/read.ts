// The strict JSON reader: every value intact, and every ambiguity reported.

import { MAX_LISTED, type ObjectVisitor, scanJson } from "./scan.ts";
import { ExactNumber, NUMBER_MARK, pointerTo } from "./value.ts";

export interface JsonDocument {
  /** Numbers that a double cannot hold are `ExactNumber`s. Of repeated keys, the last wins. */
  value: unknown;
  /** Pointers of the first few repeated keys. */
  duplicates: string[];
  /** Pointers of the first few numbers whose value `JSON.parse` would change. */
  inexact: string[];
  /** About how many values it has, at any depth. */
  values: number;
}

export class TooManyValues extends RangeError {}

/** Throws a `SyntaxError` for text that is not JSON, and a `RangeError` for text past a limit. */
export function readJson(
  text: string,
  maxDepth = Number.POSITIVE_INFINITY,
  maxValues = Number.POSITIVE_INFINITY,
  onObject?: ObjectVisitor,
  beforeParse?: (values: number) => void,
): JsonDocument {
  const { tooDeep, values, duplicates, inexact, verbatim } = scanJson(text, maxDepth, maxValues, onObject);
  if (tooDeep) throw new RangeError(`JSON is nested deeper than ${maxDepth} levels (limits.json_depth)`);
  if (values > maxValues) throw new TooManyValues(`JSON has more than ${maxValues} values (limits.json_values)`);
  beforeParse?.(values);
  // Parsed as written even when it is parsed again below, since marking would let a number pass for a key.
  const value: unknown = JSON.parse(text);
  return { value: verbatim.length === 0 ? value : parseKeeping(text, verbatim), duplicates, inexact, values };
}

function parseKeeping(text: string, numbers: [number, number][]): unknown {
  let marked = "";
  let from = 0;
  for (const [start, end] of numbers) {
    marked += `${text.slice(from, start)}"${NUMBER_MARK}${text.slice(start, end)}"`;
    from = end;
  }
  return JSON.parse(marked + text.slice(from), (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(NUMBER_MARK)
      ? new ExactNumber(value.slice(NUMBER_MARK.length))
      : value,
  );
}

/** Whether a key may be repeated at a pointer that `allowed` does not match. A full list may leave one out. */
export function mayRepeatOutside(allowed: RegExp, duplicates: string[]): boolean {
  return duplicates.length >= MAX_LISTED || !duplicates.every((pointer) => allowed.test(pointer));
}

/** The source text of every object that is the value of `key`, by pointer. `text` must be valid JSON. */
export function objectSources(text: string, key: string): Map<string, string> {
  const sources = new Map<string, string>();
  scanJson(text, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY, (path, start, end) => {
    if (path.at(-1) === key) sources.set(pointerTo(...path), text.slice(start, end));
  });
  return sources;
}

/** For a value that the gateway built, which has no text to be ambiguous. */
export function documentOf(value: unknown): JsonDocument {
  return { value, duplicates: [], inexact: [], values: 0 };
}
