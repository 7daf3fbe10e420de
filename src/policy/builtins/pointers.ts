// `json.filter` and `json.remove`. The WASM's versions read past the end of an empty path.

import { decimalValue } from "../../base/json/number.ts";
import { ExactNumber, stepsOf } from "../../base/json/value.ts";
import { asItems, asObject, wrongType } from "./operands.ts";
import { printValue } from "./print.ts";
import { type Correction, replacedBy, type Value } from "./value.ts";

/** The paths that go on from one place, by their next step. Null where a path ends. */
type Paths = Map<string, Paths | null>;

const keyOf = (step: Value): string => (step instanceof ExactNumber ? decimalValue(step.text) : printValue(step));

function stepsIn(path: Value): Value[] {
  if (Array.isArray(path)) return path;
  if (typeof path !== "string") throw wrongType(path, "a string or an array");
  return path === "" ? [] : stepsOf(path.replace(/^\/*/, "/"));
}

function add(paths: Paths, [step, ...rest]: Value[]): void {
  if (step === undefined || paths.get(keyOf(step)) === null) return;
  const next = rest.length === 0 ? null : (paths.get(keyOf(step)) ?? new Map());
  paths.set(keyOf(step), next);
  if (next) add(next, rest);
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
    for (const path of asItems(listed)) add(paths, stepsIn(path));
    return pruned(asObject(object), paths, keepsNamed);
  });

export const POINTERS: Record<string, Correction> = { "json.filter": pruning(true), "json.remove": pruning(false) };
