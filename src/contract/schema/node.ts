// The private form of a caller's schema: one dialect, no ids, and only the keywords that ajv gets right.

import type { ErrorObject } from "ajv";
import { isObject, pointerTo } from "../../base/json/value.ts";
import { propertySchemas } from "./coverage.ts";

export type Node = boolean | SchemaRules;

/** What a check may ask while one value is being validated. */
export interface Run {
  /** The value with its true numbers in place of their stand-ins. */
  exact(value: unknown): unknown;
  /** Nothing when the value fits. */
  errors(node: Node, value: unknown): ErrorObject[] | undefined;
  /** Whether to go on past the first error. */
  listsAll: boolean;
}

/** The errors of a part of the value, at a pointer relative to it. */
export interface Misfit {
  pointer: string;
  errors: ErrorObject[];
}

/** Says what is expected of a value that fails, or which parts fail, and nothing of one that passes. */
export type Check = (value: unknown, run: Run) => string | Misfit[] | undefined;

/** Draft 7 keywords, which ajv runs, beside the few members that only the checks read. */
export interface SchemaRules {
  type?: string[];
  allOf?: Node[];
  anyOf?: Node[];
  oneOf?: Node[];
  not?: Node;
  if?: Node;
  then?: Node;
  else?: Node;
  properties?: Record<string, Node>;
  patternProperties?: Record<string, Node>;
  additionalProperties?: Node;
  propertyNames?: Node;
  required?: string[];
  items?: Node | Node[];
  additionalItems?: Node;
  checks?: Check[];
  /** What `$ref` leads to. A function, so that ajv's own walks over the schema do not follow it. */
  target?: () => Node;
  /** The three keywords on properties, when they are too large to compile at once. */
  members?: () => SchemaRules;
  containing?: Node;
  unevaluatedProperties?: Node;
  unevaluatedItems?: Node;
}

const present = (nodes: (Node | Node[] | undefined)[]): Node[] => nodes.flat().filter((node) => node !== undefined);

/** The subschemas that a value must fit whenever it fits `rules`. */
export function conjuncts(rules: SchemaRules): Node[] {
  return present([rules.allOf, rules.target?.()]);
}

/** The subschemas that apply to the same value as `rules`. */
export function beside(rules: SchemaRules): Node[] {
  return present([conjuncts(rules), rules.anyOf, rules.oneOf, rules.not, rules.if, rules.then, rules.else]);
}

/** The subschemas that apply to a value's members. */
export function beneath(rules: SchemaRules): Node[] {
  return present([
    Object.values(rules.properties ?? {}),
    Object.values(rules.patternProperties ?? {}),
    rules.additionalProperties,
    rules.members?.(),
    rules.unevaluatedProperties,
    rules.items,
    rules.additionalItems,
    rules.containing,
    rules.unevaluatedItems,
  ]);
}

/** A node that can be reached from itself, if the walk from `starts` meets one. */
export function findCycle(starts: Node[], next: (rules: SchemaRules) => Node[]): SchemaRules | undefined {
  const finished = new Map<SchemaRules, boolean>();
  const visit = (nodes: Node[]): SchemaRules | undefined => {
    for (const node of nodes) {
      if (typeof node === "boolean" || finished.get(node)) continue;
      if (finished.has(node)) return node;
      finished.set(node, false);
      const found = visit(next(node));
      if (found) return found;
      finished.set(node, true);
    }
    return undefined;
  };
  return visit(starts);
}

/** Rules that mean the same as `target`, which need not exist yet. */
export function linkTo(target: () => Node): SchemaRules {
  const check: Check = (value, run) => {
    const errors = run.errors(target(), value);
    return errors && [{ pointer: "", errors }];
  };
  return { target, checks: [check] };
}

export function membersCheck(members: SchemaRules): Check {
  return (value, run) => {
    if (!isObject(value)) return undefined;
    const misfits: Misfit[] = [];
    for (const name of Object.keys(value)) {
      for (const node of propertySchemas(members, name)) {
        const errors = run.errors(node, value[name]);
        if (!errors) continue;
        misfits.push({ pointer: pointerTo(name), errors });
        if (!run.listsAll) return misfits;
      }
    }
    return misfits.length > 0 ? misfits : undefined;
  };
}

const NEEDS_UNICODE = /(?<!\\)(?:\\\\)*\\[pPu]\{/;

/** Unicode mode where the pattern allows it. Throws a `SyntaxError` for a pattern that neither mode can read. */
export function readPattern(source: string): RegExp {
  try {
    return new RegExp(source, "u");
  } catch (thrown) {
    // Outside Unicode mode, \p{L} would silently mean the letters "p{L}".
    if (NEEDS_UNICODE.test(source)) throw thrown;
    return new RegExp(source);
  }
}
