// Makes a JSON value as small as it can be while it keeps a property. fast-check's own shrinking follows the way a
// value was drawn, so it cannot leave a hint for a simpler value, nor shrink a call spliced from two others.

import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";

const MAX_TRIES = 10_000;
const MAX_EDGES = 200;

type Property<T> = (value: T) => boolean | Promise<boolean>;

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
    yield "a";
    for (const characters of cuts([...value])) yield characters.join("");
    if (value.trim() && Number.isFinite(Number(value))) yield* [...smallerNumbers(Number(value), edges)].map(String);
  }
  if (Array.isArray(value)) yield* cuts(value);
  if (isObject(value)) for (const kept of cuts(Object.entries(value))) yield Object.fromEntries(kept);
}

/** Shorter text first, then the lower one: a strict order, so that shrinking ends. */
const isSmaller = (a: string, b: string): boolean => a.length < b.length || (a.length === b.length && a < b);

/** One pass: the value itself, and then each of its members. */
async function reduce(start: unknown, holds: Property<unknown>, edges: number[]): Promise<unknown> {
  let best = start;
  for (let text = ""; text !== writeJson(best); ) {
    text = writeJson(best);
    for (const next of simpler(best, edges)) {
      if (!isSmaller(writeJson(next), text) || !(await holds(next))) continue;
      best = next;
      break;
    }
  }
  for (const key of Array.isArray(best) || isObject(best) ? Object.keys(best) : []) {
    const whole = best as JsonObject;
    const put = (member: unknown): unknown =>
      Array.isArray(whole) ? whole.with(Number(key), member) : { ...whole, [key]: member };
    best = put(await reduce(whole[key], (member) => holds(put(member)), edges));
  }
  return best;
}

/** The result is an object too. `edges` are numbers near which the property may start to hold. */
export async function shrink(
  start: JsonObject,
  holds: Property<JsonObject>,
  edges: number[] = [],
): Promise<JsonObject> {
  const ordered = edges.toSorted((a, b) => Math.abs(a) - Math.abs(b)).slice(0, MAX_EDGES);
  let tries = 0;
  const stillHolds: Property<unknown> = (value) => isObject(value) && tries++ < MAX_TRIES && holds(value);
  let best = start;
  for (let text = ""; text !== writeJson(best); ) {
    text = writeJson(best);
    best = (await reduce(best, stillHolds, ordered)) as JsonObject;
  }
  return best;
}
