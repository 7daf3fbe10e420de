// Scores memories by their vectors, on the same scale as their words.

import { setImmediate } from "node:timers/promises";
import type { IndexEntry, MemoryIndex } from "./index.ts";

/** Multiplications between two turns of the event loop. */
const SLICE = 2_000_000;
/** From this many vectors on, their mean similarity shows what "unrelated" is under the model in use. */
const ENOUGH_TO_CALIBRATE = 20;

export function unitVector(values: ArrayLike<number>): Float32Array {
  const vector = Float32Array.from(values);
  const length = Math.sqrt(cosine(vector, vector)) || 1;
  return vector.map((value) => value / length);
}

function cosine(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

export interface Similarity {
  /** From 0 to 1, for the whole query. */
  ofQuery(entry: IndexEntry): number;
  ofFacet(entry: IndexEntry, facet: number): number;
}

/** `floor` is the cosine of unrelated texts. Other requests run while a large scope is scanned. */
export async function matchVectors(
  index: MemoryIndex,
  query: Float32Array,
  facets: Float32Array[],
  floor: number,
): Promise<Similarity> {
  const cosines = new Float32Array(index.entries.length);
  const stride = Math.ceil(SLICE / query.length);
  let sum = 0;
  let count = 0;
  for (let slot = 0; slot < cosines.length; slot++) {
    if (slot % stride === stride - 1) await setImmediate();
    const vector = index.entries[slot]?.vector;
    if (vector?.length !== query.length) continue;
    cosines[slot] = cosine(vector, query);
    sum += cosines[slot] as number;
    count++;
  }
  const unrelated = Math.min(0.9, count < ENOUGH_TO_CALIBRATE ? floor : Math.max(floor, sum / count));
  const scaled = (similarity: number): number =>
    Math.max(0, Math.tanh((1.5 * (similarity - unrelated)) / (1 - unrelated)));
  return {
    ofQuery: ({ slot }) => scaled(cosines[slot] ?? 0),
    ofFacet({ vector }, facet) {
      const other = facets[facet];
      return vector && vector.length === other?.length ? scaled(cosine(vector, other)) : 0;
    },
  };
}
