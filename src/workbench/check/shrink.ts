// Makes a JSON value as small as it can be while it keeps a property. fast-check's own shrinking follows the way a
// value was drawn, so it cannot leave a hint for a simpler value, nor shrink a call spliced from two others.

import { isObject, writeJson } from "../../json/value.ts";

const MAX_TRIES = 20_000;

function* cuts<T>(items: T[]): Generator<T[]> {
  for (let size = items.length; size >= 1; size >>= 1) {
    for (let start = 0; start < items.length; start += size) yield items.toSpliced(start, size);
  }
}

function* smallerNumbers(value: number, edges: number[]): Generator<number> {
  yield* [0, 1, -1, Math.abs(value), Math.trunc(value), Math.ceil(value), Math.floor(value)];
  for (const places of [1, 2])
    yield* [Math.floor, Math.ceil].map((round) => round(value * 10 ** places) / 10 ** places);
  yield* edges.flatMap((edge) => [edge - 1, edge, edge + 1]);
  for (let step = Math.trunc(value / 2); step !== 0; step = Math.trunc(step / 2)) yield value - step;
}

function* simpler(value: unknown, edges: number[]): Generator<unknown> {
  if (value !== null) yield* [0, "", null, false];
  if (typeof value === "number") yield* smallerNumbers(value, edges);
  if (typeof value === "string") {
    yield* ["a", ...[...cuts([...value])].map((characters) => characters.join(""))];
    if (value.trim() && Number.isFinite(Number(value))) yield* [...smallerNumbers(Number(value), edges)].map(String);
  }
  if (Array.isArray(value)) {
    yield* cuts(value);
    for (const [index, item] of value.entries()) for (const next of simpler(item, edges)) yield value.with(index, next);
  }
  if (isObject(value)) {
    for (const kept of cuts(Object.entries(value))) yield Object.fromEntries(kept);
    for (const [key, member] of Object.entries(value)) {
      for (const next of simpler(member, edges)) yield { ...value, [key]: next };
    }
  }
}

/** Shorter text first, then the lower one: a strict order, so that shrinking ends. */
const isSmaller = (a: string, b: string): boolean => a.length < b.length || (a.length === b.length && a < b);

/** `edges` are numbers near which the property may begin. */
export function shrink<T>(start: T, holds: (value: T) => boolean, edges: number[] = []): T {
  const ordered = edges.toSorted((a, b) => Math.abs(a) - Math.abs(b)).slice(0, 200);
  let best = start;
  let tries = 0;
  for (let shrunk = true; shrunk; ) {
    shrunk = false;
    const text = writeJson(best);
    for (const next of simpler(best, ordered) as Generator<T>) {
      if (isObject(start) !== isObject(next) || !isSmaller(writeJson(next), text)) continue;
      if (tries++ > MAX_TRIES) return best;
      shrunk = holds(next);
      if (shrunk) {
        best = next;
        break;
      }
    }
  }
  return best;
}
