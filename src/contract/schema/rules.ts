// Rewrites the keywords of one schema object in the private form.

import type { JsonObject } from "../../base/json/value.ts";
import { valueChecks } from "./checks.ts";
import { containsCheck, unevaluatedItemsCheck, unevaluatedPropertiesCheck } from "./coverage.ts";
import type { Node, SchemaRules } from "./node.ts";
import { membersCheck } from "./node.ts";

/** Known keywords of the right form, with each subschema already rewritten. */
export type Keywords = JsonObject &
  Omit<SchemaRules, "type"> & {
    type?: string | string[];
    prefixItems?: Node[];
    contains?: Node;
    dependencies?: Record<string, Node | string[]>;
    dependentSchemas?: Record<string, Node>;
    dependentRequired?: Record<string, string[]>;
  };

const KEPT = new Set([
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "pattern", "required", "propertyNames"],
  ...["unevaluatedProperties", "items", "unevaluatedItems"],
]);
const COUNTS = new Set(["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"]);

const countOf = (value: unknown): number => Math.min(Number(value), Number.MAX_SAFE_INTEGER);

/** ajv skips the key `__proto__` in both maps, so it is spelled as a pattern that means the same. */
function respellProto(rules: SchemaRules): void {
  for (const [map, pattern] of [
    [rules.patternProperties, "(?:__proto__)"],
    [rules.properties, "^__proto__$"],
  ] as const) {
    const node: Node | undefined = map && Object.getOwnPropertyDescriptor(map, "__proto__")?.value;
    if (node === undefined) continue;
    const allOf = [node, rules.patternProperties?.[pattern] ?? true];
    rules.patternProperties = { ...rules.patternProperties, [pattern]: { allOf } };
  }
}

function dependencyRules({ dependencies, dependentRequired, dependentSchemas }: Keywords): SchemaRules[] {
  return [dependencies, dependentRequired, dependentSchemas]
    .flatMap((map) => Object.entries<Node | string[]>(map ?? {}))
    .map(([name, needs]) => ({
      if: { type: ["object"], required: [name] },
      // biome-ignore lint/suspicious/noThenProperty: the JSON Schema keyword, whose value is never a function
      then: Array.isArray(needs) ? { required: needs } : needs,
    }));
}

/** `wide` sets the properties apart, each to be compiled when a value has it. */
export function rulesOf(keywords: Keywords, references: SchemaRules[], wide: boolean): SchemaRules {
  const rules: SchemaRules & JsonObject = {};
  for (const keyword in keywords) {
    if (KEPT.has(keyword)) rules[keyword] = keywords[keyword];
    else if (COUNTS.has(keyword)) rules[keyword] = countOf(keywords[keyword]);
  }
  const { type, nullable, prefixItems, items, contains, unevaluatedProperties, unevaluatedItems } = keywords;
  if (type !== undefined) rules.type = typeof type === "string" ? [type] : type;
  if (nullable && rules.type && !rules.type.includes("null")) rules.type = [...rules.type, "null"];

  const rest = prefixItems ? (items as Node | undefined) : Array.isArray(items) ? keywords.additionalItems : undefined;
  if (prefixItems) rules.items = prefixItems;
  if (rest !== undefined) rules.additionalItems = rest;

  const dependent = keywords.dependencies || keywords.dependentRequired || keywords.dependentSchemas;
  const added = dependent ? [...references, ...dependencyRules(keywords)] : references;
  if (added.length > 0) rules.allOf = [...added, ...(rules.allOf ?? [])];

  const checks = valueChecks(keywords);
  const { properties, patternProperties, additionalProperties } = keywords;
  const members: SchemaRules = { properties, patternProperties, additionalProperties };
  if (wide) {
    rules.members = () => members;
    checks.push(membersCheck(members));
  } else if (properties || patternProperties || additionalProperties !== undefined) {
    respellProto(Object.assign(rules, members));
  }
  if (contains !== undefined) {
    rules.containing = contains;
    checks.push(containsCheck(contains, countOf(keywords.minContains ?? 1), countOf(keywords.maxContains ?? Infinity)));
  }
  if (unevaluatedProperties !== undefined) checks.push(unevaluatedPropertiesCheck(rules, unevaluatedProperties));
  if (unevaluatedItems !== undefined) checks.push(unevaluatedItemsCheck(rules, unevaluatedItems));
  if (checks.length > 0) rules.checks = checks;

  return nullable && !rules.type ? { anyOf: [rules, { type: ["null"] }] } : rules;
}
