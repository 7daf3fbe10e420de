// Ordering, and the built-ins on arrays, sets and objects whose WASM differs from OPA's own engine.

import { ExactNumber } from "../../base/json/value.ts";
import { asItems, asObject, wrongType } from "./operands.ts";
import { type Correction, compareValues, replacedBy, sortedEntries, UNCORRECTED, type Value } from "./value.ts";

/** Rego orders any two values, so that `null <= 100` and `"5" > 100` are true. The answer stands, with a doubt. */
const ordering =
  (holds: (order: number) => boolean): Correction =>
  (operands, doubt) => {
    const [left, right] = [operands.typeAt(0), operands.typeAt(1)];
    if (left !== right) doubt(`it compares two types, ${left} and ${right}`);
    return left !== right || left === "number" ? UNCORRECTED : holds(compareValues(operands.at(0), operands.at(1)));
  };

/** Undefined for an empty collection, which is no failure. */
const extreme =
  (place: 0 | -1): Correction =>
  (operands, doubt) => {
    const collection = operands.at(0);
    if (place === 0 && collection instanceof Set && collection.has(null)) doubt("OPA passes over a null in a set");
    return asItems(collection).toSorted(compareValues).at(place);
  };

function childrenOf(value: Value): [key: Value, child: Value][] {
  if (value instanceof Map) return sortedEntries(value);
  if (value instanceof Set) return asItems(value).map((member) => [member, member]);
  return Array.isArray(value) ? value.map((item, index) => [new ExactNumber(String(index)), item]) : [];
}

/** The pairs of `walk` in OPA's order: depth first, by sorted keys. */
export function* sortedWalk(value: Value, path: Value[] = []): Generator<[path: Value[], value: Value]> {
  yield [path, value];
  for (const [key, child] of childrenOf(value)) yield* sortedWalk(child, [...path, key]);
}

export const COLLECTIONS: Record<string, Correction> = {
  lt: ordering((order) => order < 0),
  lte: ordering((order) => order <= 0),
  gt: ordering((order) => order > 0),
  gte: ordering((order) => order >= 0),
  max: extreme(-1),
  min: extreme(0),
  sort: replacedBy(([collection]) => asItems(collection).toSorted(compareValues)),
  "object.union_n": (operands) => {
    const objects = operands.at(0);
    if (!Array.isArray(objects)) throw wrongType(objects, "an array");
    return objects.map(asObject).length === 0 ? {} : UNCORRECTED;
  },
  "object.subset": (operands) => {
    const [whole, part] = operands.all();
    return Array.isArray(whole) && whole.length === 0 && part instanceof Set ? false : UNCORRECTED;
  },
};
