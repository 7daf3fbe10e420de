// `object.subset`

import { printValue } from "./print.ts";
import { type Builtin, compareValues, typeOf, type Value } from "./value.ts";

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
    return equal(wanted, found) || (typeOf(found) === typeOf(wanted) && contains(found, wanted) === true);
  });
}

function contains(whole: Value | undefined, part: Value | undefined): boolean | undefined {
  if (whole instanceof Map && part instanceof Map) return hasEntries(whole, part);
  if (Array.isArray(whole) && Array.isArray(part)) return hasRun(whole, part);
  if ((Array.isArray(whole) || whole instanceof Set) && part instanceof Set) return hasMembers(whole, part);
  return undefined;
}

export const subset: Builtin = ([whole, part]) => {
  const answer = contains(whole, part);
  if (answer === undefined) throw new TypeError(`cannot look for ${typeOf(part)} in ${typeOf(whole)}`);
  return answer;
};
