// Finds the arguments of a binding that no valid call of the tool could carry.

import { describeIssues, type ValidationIssue } from "../../base/errors.ts";
import { type JsonObject, pointerTo } from "../../base/json/value.ts";
import { coversProperty, inForce, propertySchemas } from "./coverage.ts";
import { conjuncts, type Node, type SchemaRules } from "./node.ts";
import type { Validator } from "./validator.ts";

export interface BoundArguments {
  target?: string | undefined;
  fixed: JsonObject;
}

const UNKNOWN = "is not an argument that the tool's schema allows";

function schemasFor(rules: SchemaRules, name: string): Node[] {
  const rest = rules.unevaluatedProperties;
  if (rest === undefined) return propertySchemas(rules, name);
  const possible = inForce(rules, () => undefined);
  return coversProperty(possible, rules, name) ? propertySchemas(rules, name) : [rest];
}

/** Why no object that fits the schema has this argument. Nothing when in doubt; `value` is undefined for any value. */
function objection(validator: Validator, name: string, value: unknown): string | undefined {
  const known = new Map<SchemaRules, string | undefined>();

  const own = (rules: SchemaRules): string | undefined => {
    if (rules.type && !rules.type.includes("object")) return UNKNOWN;
    if (rules.propertyNames !== undefined && validator.issues(name, rules.propertyNames).length > 0) return UNKNOWN;
    const nodes = schemasFor(rules, name);
    if (nodes.includes(false)) return UNKNOWN;
    const issues = value === undefined ? [] : nodes.flatMap((node) => validator.issues(value, node));
    return issues.length > 0 ? `does not fit the tool's schema: ${describeIssues(issues)}` : undefined;
  };
  const ofUnion = (branches: Node[] = []): string | undefined => {
    const reasons = branches.map(of);
    return reasons.includes(undefined) ? undefined : (reasons.find((reason) => reason !== UNKNOWN) ?? reasons[0]);
  };
  const of = (node: Node): string | undefined => {
    if (typeof node === "boolean") return node ? undefined : UNKNOWN;
    if (!known.has(node)) {
      known.set(node, own(node) ?? conjuncts(node).map(of).find(Boolean) ?? ofUnion(node.anyOf) ?? ofUnion(node.oneOf));
    }
    return known.get(node);
  };
  return of(validator.root);
}

export function ruledOut(validator: Validator, { target, fixed }: BoundArguments): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  const note = (pointer: string, message: string | undefined): void => {
    if (message !== undefined) issues.push({ pointer, message });
  };
  if (target !== undefined) note("/target_argument", objection(validator, target, undefined));
  for (const [name, value] of Object.entries(fixed)) {
    note(pointerTo("fixed_arguments", name), objection(validator, name, value));
  }
  return issues;
}
