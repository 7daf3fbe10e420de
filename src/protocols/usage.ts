// Adds up what several requests to a model have used.

import { isObject } from "../base/json/value.ts";

/** Counts and costs are added at any depth, and lists are joined. Of anything else the later stands. */
export function sumUsage(earlier: unknown, later: unknown): unknown {
  if (typeof earlier === "number" && typeof later === "number") return earlier + later;
  if (Array.isArray(earlier) && Array.isArray(later)) return [...earlier, ...later];
  if (!isObject(earlier) || !isObject(later)) return later ?? earlier;
  const [before, after] = [new Map(Object.entries(earlier)), new Map(Object.entries(later))];
  const keys = new Set([...after.keys(), ...before.keys()]);
  return Object.fromEntries(Array.from(keys, (key) => [key, sumUsage(before.get(key), after.get(key))]));
}
