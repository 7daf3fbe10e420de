// Ordering, and the built-ins on arrays, sets and objects that OPA's WASM lacks or gets wrong.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber, stepsOf } from "../../base/json/value.ts";
import { printValue } from "./print.ts";
import {
  asItems,
  asObject,
  type Builtin,
  type Correction,
  compareValues,
  replacedBy,
  sortedEntries,
  typeOf,
  UNCORRECTED,
  type Value,
  wrongType,
} from "./value.ts";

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
    // Of equal values, such as 1 and 1.0, OPA gives the last.
    const items = place === 0 ? asItems(collection).toReversed() : asItems(collection);
    return items.toSorted(compareValues).at(place);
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

/** The paths that go on from one place, by their next step. Null where a path ends. */
type Paths = Map<string, Paths | null>;

const keyOf = (step: Value): string => (step instanceof ExactNumber ? decimalValue(step.text) : printValue(step));

function stepsIn(path: Value): Value[] {
  if (Array.isArray(path)) return path;
  if (typeof path !== "string") throw wrongType(path, "a string or an array");
  return path === "" ? [] : stepsOf(path.replace(/^\/*/, "/"));
}

function addPath(paths: Paths, [step, ...rest]: Value[]): void {
  if (step === undefined || paths.get(keyOf(step)) === null) return;
  const next = rest.length === 0 ? null : (paths.get(keyOf(step)) ?? new Map());
  paths.set(keyOf(step), next);
  if (next) addPath(next, rest);
}

/** Keeps either what the paths name, or all else. An array's index is matched as a string. */
function pruned(value: Value, paths: Paths, keepsNamed: boolean): Value {
  const kept = (step: Value, member: Value): Value[] => {
    const next = paths.get(keyOf(step));
    if (next) return [pruned(member, next, keepsNamed)];
    return (next === null) === keepsNamed ? [member] : [];
  };
  if (Array.isArray(value)) return value.flatMap((item, index) => kept(String(index), item));
  if (value instanceof Set) return new Set([...value].flatMap((member) => kept(member, member)));
  if (!(value instanceof Map)) return value;
  return new Map([...value].flatMap(([key, member]) => kept(key, member).map((each) => [key, each] as const)));
}

const pruning = (keepsNamed: boolean): Correction =>
  replacedBy(([object, listed]) => {
    const paths: Paths = new Map();
    for (const path of asItems(listed)) addPath(paths, stepsIn(path));
    return pruned(asObject(object), paths, keepsNamed);
  });

export const POINTERS: Record<string, Correction> = { "json.filter": pruning(true), "json.remove": pruning(false) };

const equal = (a: Value, b: Value | undefined): boolean => b !== undefined && compareValues(a, b) === 0;

function hasMembers(whole: Iterable<Value>, part: Set<Value>): boolean {
  const members = new Set(whole);
  return [...part].every(
    (wanted) => members.has(wanted) || (typeof wanted === "object" && [...members].some((each) => equal(wanted, each))),
  );
}

function hasRun(whole: Value[], part: Value[]): boolean {
  return part.length === 0 || whole.some((_, start) => part.every((item, index) => equal(item, whole[start + index])));
}

function hasEntries(whole: Map<Value, Value>, part: Map<Value, Value>): boolean {
  const byKey = new Map([...whole].map(([key, value]) => [printValue(key), value]));
  return [...part].every(([key, wanted]) => {
    const found = byKey.get(printValue(key));
    return equal(wanted, found) || (typeOf(found) === typeOf(wanted) && isSubset(found, wanted) === true);
  });
}

function isSubset(whole: Value | undefined, part: Value | undefined): boolean | undefined {
  if (whole instanceof Map && part instanceof Map) return hasEntries(whole, part);
  if (Array.isArray(whole) && Array.isArray(part)) return hasRun(whole, part);
  if ((Array.isArray(whole) || whole instanceof Set) && part instanceof Set) return hasMembers(whole, part);
  return undefined;
}

export const subset: Builtin = ([whole, part]) => {
  const answer = isSubset(whole, part);
  if (answer === undefined) throw new TypeError(`cannot look for ${typeOf(part)} in ${typeOf(whole)}`);
  return answer;
};
