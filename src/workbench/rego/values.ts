// Abstract evaluation: the constants and input paths that a term may stand for, as far as a build can know.

import { ExactNumber, isObject, type JsonObject } from "../../base/json/value.ts";
import type { Definition, Path } from "./ast.ts";
import { callOf, isTerm, type RegoTerm, type Rule, stepsOf } from "./ast.ts";
import { showPath } from "./reads.ts";
import { type DocumentPath, Scope, type ScopedTerm } from "./scope.ts";

export interface Constant {
  kind: "constant";
  /** JSON, or a `Set`. A part that is not constant is undefined. */
  value: unknown;
  /** The data or rule that holds it, unless it is written in place. */
  origin?: string;
}

export type AbstractValue =
  Constant | ({ kind: "input" } & DocumentPath) | { kind: "result"; builtin: string } | { kind: "unknown" };

const UNKNOWN: AbstractValue[] = [{ kind: "unknown" }];
const MAX_DEPTH = 24;
const MAX_KEYS = 64;

export const isConstant = (possible: AbstractValue): possible is Constant => possible.kind === "constant";

export function typeOf(value: unknown): string {
  if (value instanceof ExactNumber) return "number";
  if (value instanceof Set) return "set";
  if (Array.isArray(value)) return "array";
  return value === null ? "null" : typeof value;
}

export const branchesOf = (rule: Rule): Rule[] => [rule, ...(rule.else ? branchesOf(rule.else) : [])];

/** The members of a value at a key, or at every key if that is null. */
export function stepInto(possible: AbstractValue, key: string | null): AbstractValue[] {
  if (possible.kind === "input") return [{ ...possible, path: [...possible.path, key] }];
  if (!isConstant(possible)) return UNKNOWN;
  const { value } = possible;
  let members: unknown[] = [];
  if (value instanceof Set) members = [...value].filter((member) => key === null || (member ?? key) === key);
  else if (Array.isArray(value)) members = key === null ? value : [];
  else if (isObject(value))
    members = key === null ? Object.values(value) : Object.hasOwn(value, key) ? [value[key]] : [];
  return members.flatMap((member) => (member === undefined ? UNKNOWN : [{ ...possible, value: member }]));
}

const along = (start: AbstractValue[], path: Path): AbstractValue[] =>
  path.reduce((found, key) => found.flatMap((each) => stepInto(each, key)), start);

export class Values {
  readonly #data: JsonObject;
  readonly #ofRules = new Map<Definition[], AbstractValue[]>();

  constructor(data: JsonObject) {
    this.#data = data;
  }

  /** Every value that the term may have. Conditions are ignored, so some may be impossible. */
  of(term: RegoTerm, scope: Scope, depth = 0): AbstractValue[] {
    if (depth > MAX_DEPTH) return UNKNOWN;
    const inner = (each: RegoTerm): AbstractValue[] => this.of(each, scope, depth + 1);
    const only = (each: RegoTerm): unknown => {
      const [first, ...others] = inner(each);
      return first && isConstant(first) && others.length === 0 ? first.value : undefined;
    };
    switch (term.type) {
      case "null":
        return [{ kind: "constant", value: null }];
      case "string":
      case "number":
      case "boolean":
        return [{ kind: "constant", value: term.value }];
      case "array":
        return [{ kind: "constant", value: (term.value as RegoTerm[]).map(only) }];
      case "set":
        return [{ kind: "constant", value: new Set((term.value as RegoTerm[]).map(only)) }];
      case "object": {
        const entries = (term.value as RegoTerm[][]).map((pair) => pair.map(only));
        const named = entries.every(([key]) => typeof key === "string");
        return named ? [{ kind: "constant", value: Object.fromEntries(entries) }] : UNKNOWN;
      }
      case "var":
      case "ref":
        return this.#reference(term, scope, depth);
      case "call":
        return this.#call(term, scope, depth);
      default:
        return UNKNOWN;
    }
  }

  #reference(term: RegoTerm, scope: Scope, depth: number): AbstractValue[] {
    const [head, ...steps] = stepsOf(term) as [RegoTerm, ...RegoTerm[]];
    const found = head.type === "var" ? scope.lookUp(String(head.value)) : { term: head, scope };
    if (!found) return UNKNOWN;
    const paths = this.#paths(steps, scope, depth);
    if ("path" in found) return paths.flatMap((path) => this.#at([...found.path, ...path], scope, depth));
    const start = this.of(found.term, found.scope, depth + 1);
    return paths.flatMap((path) => along(start, path));
  }

  #paths(steps: RegoTerm[], scope: Scope, depth: number): Path[] {
    let paths: Path[] = [[]];
    for (const step of steps) {
      const keys = this.of(step, scope, depth + 1).map((key) => (isConstant(key) ? key.value : null));
      const known = keys.every((key) => typeof key === "string") && keys.length * paths.length <= MAX_KEYS;
      paths = paths.flatMap((path) => (known ? keys : [null]).map((key) => [...path, key]));
    }
    return paths;
  }

  #at(path: Path, scope: Scope, depth: number): AbstractValue[] {
    if (path[0] === "input") return [{ kind: "input", path, optional: false }];
    const { definitions, rest = [] } = scope.policy.find(path) ?? {};
    if (!definitions) {
      const found = along([{ kind: "constant", value: this.#data, origin: showPath(path) }], path.slice(1));
      return found.length > 0 && path.length > 1 ? found : UNKNOWN;
    }
    let whole = this.#ofRules.get(definitions);
    if (!whole) {
      this.#ofRules.set(definitions, UNKNOWN);
      whole = this.#results(definitions, [], scope, depth);
      this.#ofRules.set(definitions, whole);
    }
    return along(whole, rest);
  }

  #results(definitions: Definition[], operands: ScopedTerm[], { policy }: Scope, depth: number): AbstractValue[] {
    if (definitions.some(({ rule }) => rule.head.ref.length > 1)) return UNKNOWN;
    const isSet = definitions.some(({ rule }) => !rule.head.value);
    const results = definitions.flatMap((definition) => {
      const scope = new Scope(policy, definition, operands);
      return branchesOf(definition.rule).flatMap(({ head: { key, value = key } }) =>
        isTerm(value) ? this.of(value, scope, depth + 2) : UNKNOWN,
      );
    });
    const origin = definitions[0]?.name ?? "";
    if (!isSet) return results.map((each) => (isConstant(each) ? { origin, ...each } : each));
    return [
      { kind: "constant", value: new Set(results.map((each) => (isConstant(each) ? each.value : undefined))), origin },
    ];
  }

  #call(term: RegoTerm, scope: Scope, depth: number): AbstractValue[] {
    const { operator, name, operands } = callOf(term) as NonNullable<ReturnType<typeof callOf>>;
    const definitions = scope.definitionsOf(operator);
    if (definitions.length > 0) {
      // Of the library's functions, only `argument` hands on what it reads.
      if (definitions.some(({ module, name }) => module.shipped && name !== "argument")) return UNKNOWN;
      return this.#results(definitions, scope.bound(operands), scope, depth);
    }
    const [object, key, fallback] = name === "object.get" ? operands : [];
    if (!object || !key || !fallback) return [{ kind: "result", builtin: name }];
    const start = this.of(object, scope, depth + 1);
    const found = this.#paths(key.type === "array" ? (key.value as RegoTerm[]) : [key], scope, depth)
      .flatMap((path) => along(start, path))
      .map((each) => (each.kind === "input" ? { ...each, optional: true } : each));
    return [...found, ...this.of(fallback, scope, depth + 1)];
  }
}
