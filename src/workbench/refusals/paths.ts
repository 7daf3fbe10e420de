// A path that cannot exist is undefined, and a rule that reads it never fires.

import type { TSchema } from "@sinclair/typebox";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { PolicyInput } from "../../policy/input.ts";
import type { Refusal } from "../refusal.ts";
import { listOf, nearest } from "../refusal.ts";
import type { Path, RuleIndex } from "../rego/ast.ts";
import { type Read, showPath } from "../rego/reads.ts";
import { type AbstractValue, isConstant, stepInto, typeOf } from "../rego/values.ts";

function inputFault(path: Path): string | undefined {
  let shape: TSchema = PolicyInput;
  for (const [index, step] of path.slice(1).entries()) {
    shape = shape.anyOf?.[0] ?? shape;
    const fields = Object.keys(shape.properties ?? {});
    const open = shape.type === undefined || (shape.type === "object" && shape.additionalProperties === undefined);
    if (open || (step === null && fields.length > 0)) return undefined;
    const inner = step === null ? shape.items : fields.includes(step) && shape.properties[step];
    const next: TSchema | undefined = inner || shape.additionalProperties;
    if (!next) {
      const what = fields.length > 0 ? `has ${fields.join(", ")}` : `is of type ${shape.type}`;
      return `${showPath(path.slice(0, index + 2))} does not exist; ${showPath(path.slice(0, index + 1))} ${what}`;
    }
    shape = next;
  }
  return undefined;
}

/** Where a file in the wrong folder, or with its name repeated inside it, would have put the key. */
function misplaced(data: JsonObject, parent: Path, key: string): Path | undefined {
  const inside = (value: unknown, at: Path): Path[] =>
    isObject(value) && Object.hasOwn(value, key) ? [[...at, key]] : [];
  const above = parent.length > 1 ? inside(data, ["data"]) : [];
  const value = parent.slice(1).reduce((outer, step) => outer[step as string] as JsonObject, data);
  return [...above, ...Object.entries(value).flatMap(([name, inner]) => inside(inner, [...parent, name]))][0];
}

/** Below a key that is not known yet, a name is absent only if no member has it. */
function dataFault(path: Path, data: JsonObject, optional = false): string | undefined {
  let found: AbstractValue[] = [{ kind: "constant", value: data }];
  for (const [index, step] of path.slice(1).entries()) {
    const values = found.filter(isConstant).map(({ value }) => value);
    found = found.flatMap((each) => stepInto(each, step));
    if (found.length > 0) continue;
    if (step === null) return undefined;
    const parent = path.slice(0, index + 1);
    const keys = values.filter(isObject).flatMap(Object.keys);
    const near = nearest(step, keys);
    // With a default, a key may be left out on purpose, unless it looks like a slip for one that is there.
    if (optional && (!near || /\d/.test(step))) return undefined;
    const isPlain = !parent.includes(null) && isObject(values[0]);
    const meant = near ? [...parent, near] : isPlain && misplaced(data, parent, step);
    const has = isObject(values[0]) ? `has ${listOf(keys) || "no keys"}` : `is of type ${typeOf(values[0])}`;
    const fix = meant
      ? `did you mean ${showPath(meant)}?`
      : `${showPath(parent)} ${has}; add it to data.json, or correct the name`;
    return `${showPath([...parent, step])} does not exist; ${fix}`;
  }
  return undefined;
}

/** OPA takes any name under a package for data that may come later, but a bundle holds all of its data. */
function ruleFault(path: Path, rules: string[][], data: JsonObject): string | undefined {
  let among = rules;
  let value: unknown = { data };
  for (const [index, step] of path.entries()) {
    if (step === null || among.some((rule) => rule.length === index)) return undefined;
    value = isObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
    const names = among.map((rule) => rule[index] as string);
    among = among.filter((rule) => rule[index] === step);
    if (among.length > 0) continue;
    const near = nearest(step, names);
    const mayBeData = index === 1 || Object.hasOwn(data, path[1] as string);
    if (value !== undefined || (mayBeData && !near)) return dataFault(path, data);
    const hint = near
      ? `did you mean ${showPath([...path.slice(0, index), near])}?`
      : `the rules there are ${listOf(names)}`;
    return `${showPath(path.slice(0, index + 1))} is neither a rule nor data; ${hint}`;
  }
  return undefined;
}

export function pathRefusals(reads: Read[], policy: RuleIndex, data: JsonObject): Refusal[] {
  const rules = policy.definitions.map((definition) => [...definition.package.split("."), definition.name]);
  const faultOf = ({ path, optional }: Read): string | undefined => {
    if (path[0] === "input") return inputFault(path);
    if (!optional) return ruleFault(path, rules, data);
    return policy.find(path) ? undefined : dataFault(path, data, true);
  };
  return reads.flatMap((read) => {
    const message = faultOf(read);
    return message ? { file: read.file, line: read.line, message } : [];
  });
}
