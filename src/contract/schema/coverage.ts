// The keywords that depend on which members other subschemas match: `contains` and the two `unevaluated` ones.
// ajv's own let invalid values through, for instance an empty list after a matching one, or a key named `toString`.

import { isObject } from "../../base/json/value.ts";
import { type Check, conjuncts, type Node, readPattern, type SchemaRules } from "./node.ts";

/** The subschemas of `rules` itself that the property `name` must fit. */
export function propertySchemas(rules: SchemaRules, name: string): Node[] {
  const { properties = {}, patternProperties = {}, additionalProperties } = rules.members?.() ?? rules;
  const nodes = Object.entries(patternProperties)
    .filter(([source]) => readPattern(source).test(name))
    .map(([, node]) => node);
  if (Object.hasOwn(properties, name)) nodes.push(properties[name] as Node);
  return nodes.length === 0 && additionalProperties !== undefined ? [additionalProperties] : nodes;
}

/** `rules` and the subschemas in force beside it. Where `fits` does not know, both outcomes count. */
export function inForce(rules: SchemaRules, fits: (node: Node) => boolean | undefined): SchemaRules[] {
  const found = new Set([rules]);
  for (const each of found) {
    const branches = [...(each.anyOf ?? []), ...(each.oneOf ?? [])].filter((branch) => fits(branch) !== false);
    const nodes: (Node | undefined)[] = [...conjuncts(each), ...branches];
    if (each.if !== undefined) {
      const holds = fits(each.if);
      if (holds !== false) nodes.push(each.if, each.then);
      if (holds !== true) nodes.push(each.else);
    }
    for (const node of nodes) if (typeof node === "object") found.add(node);
  }
  return [...found];
}

/** Whether one of `applied`, the subschemas in force beside `owner`, takes the property `name` off its hands. */
export function coversProperty(applied: SchemaRules[], owner: SchemaRules, name: string): boolean {
  return applied.some(
    (rules) =>
      (rules !== owner && rules.unevaluatedProperties !== undefined) || propertySchemas(rules, name).length > 0,
  );
}

export function unevaluatedPropertiesCheck(owner: SchemaRules, rest: Node): Check {
  return (value, run) => {
    if (!isObject(value)) return undefined;
    const applied = inForce(owner, (node) => !run.errors(node, value));
    const stray = Object.keys(value).find(
      (name) => !coversProperty(applied, owner, name) && run.errors(rest, value[name]),
    );
    if (stray === undefined) return undefined;
    return `must not have the property ${JSON.stringify(stray)}${rest === false ? "" : " with this value"}`;
  };
}

function coveredItems(rules: SchemaRules, owner: SchemaRules): number {
  const { items = [], additionalItems, unevaluatedItems } = rules;
  const open = additionalItems !== undefined || (rules !== owner && unevaluatedItems !== undefined);
  return Array.isArray(items) && !open ? items.length : Number.POSITIVE_INFINITY;
}

export function unevaluatedItemsCheck(owner: SchemaRules, rest: Node): Check {
  return (value, run) => {
    if (!Array.isArray(value)) return undefined;
    const applied = inForce(owner, (node) => !run.errors(node, value));
    const covered = applied.reduce((most, rules) => Math.max(most, coveredItems(rules, owner)), 0);
    const takers = [rest, ...applied.map((rules) => rules.containing ?? false)];
    const stray = value.findIndex((item, index) => index >= covered && !takers.some((node) => !run.errors(node, item)));
    return stray === -1 ? undefined : `must not have this item at position ${stray}`;
  };
}

export function containsCheck(wanted: Node, least: number, most: number): Check {
  return (value, run) => {
    if (!Array.isArray(value)) return undefined;
    const count = value.filter((item) => !run.errors(wanted, item)).length;
    if (count >= least && count <= most) return undefined;
    return `must have ${count < least ? `at least ${least}` : `at most ${most}`} of the items that "contains" describes`;
  };
}
