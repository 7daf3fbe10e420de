// What a JSON Schema allows at a path. Where that is unclear, it allows anything.

import { isObject, type JsonObject, objectAt, stepsOf } from "../../base/json/value.ts";
import type { Path } from "../rego/ast.ts";
import { typeOf } from "../rego/values.ts";

/** The forms that a value may take, each a schema with no reference or choice at its top. */
export type SchemaVariants = JsonObject[];

/** The first `length` steps exist, and have these forms. */
export interface SchemaLookup {
  length: number;
  forms: SchemaVariants;
}

/** The form of a value of which the schema says nothing. */
export const UNDECLARED: JsonObject = { additionalProperties: true };
const ANYTHING: SchemaVariants = [UNDECLARED];
const MAX_DEPTH = 12;
const MAX_FORMS = 256;

export const fieldsOf = (form: JsonObject): string[] => Object.keys(objectAt(form.properties));

function both(a: JsonObject, b: JsonObject): JsonObject {
  const [first, second] = [objectAt(a.properties), objectAt(b.properties)];
  const common = fieldsOf(a).filter((name) => Object.hasOwn(second, name));
  const joined = Object.fromEntries(common.map((name) => [name, { allOf: [first[name], second[name]] }]));
  return { ...a, ...b, properties: { ...first, ...second, ...joined } };
}

function referredTo(reference: unknown, root: JsonObject): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  return stepsOf(reference).reduce((outer: unknown, step) => (outer as JsonObject | undefined)?.[step], root);
}

function formsOf(schema: unknown, root: JsonObject, depth = 0): SchemaVariants {
  if (schema === false) return [];
  if (!isObject(schema) || depth > MAX_DEPTH) return ANYTHING;
  const conditional = [
    schema.then,
    schema.else,
    ...Object.values(objectAt(schema.dependentSchemas ?? schema.dependencies)),
  ];
  const reference = schema.$ref ?? schema.$dynamicRef;
  const choices = [
    ...(reference === undefined ? [] : [[referredTo(reference, root)]]),
    ...(Array.isArray(schema.allOf) ? schema.allOf.map((part) => [part]) : []),
    ...[schema.anyOf, schema.oneOf].filter(Array.isArray),
    ...conditional.filter(isObject).map((part) => [part, {}]),
  ];
  let forms: SchemaVariants = [schema];
  for (const choice of choices) {
    const options = choice.flatMap((option) => formsOf(option, root, depth + 1));
    if (forms.length * options.length > MAX_FORMS) return ANYTHING;
    forms = forms.flatMap((form) => options.map((option) => both(form, option)));
  }
  return forms;
}

/** The values of a `const` or an `enum`, or undefined if the schema has neither. */
export function valuesOf(form: JsonObject): unknown[] | undefined {
  if ("const" in form) return [form.const];
  return Array.isArray(form.enum) ? form.enum : undefined;
}

/** Undefined when any type will do. */
export function typesOf(form: JsonObject): string[] | undefined {
  if (form.type === undefined) return valuesOf(form)?.map(typeOf);
  return [form.type].flat().map((type) => (type === "integer" ? "number" : String(type)));
}

/** An object that lists its fields is taken to have no others, unless it says that it has. */
function membersOf(form: JsonObject, key: string | null): unknown[] {
  const types = typesOf(form) ?? ["object", "array"];
  const fields = objectAt(form.properties);
  const items = types.includes("array") && key === null ? [form.prefixItems ?? [], form.items ?? true].flat() : [];
  if (!types.includes("object")) return items;
  if (key !== null && Object.hasOwn(fields, key)) return [fields[key]];
  const others = form.additionalProperties ?? form.unevaluatedProperties ?? fieldsOf(form).length === 0;
  const named = key === null ? Object.values(fields) : [];
  return [...items, ...named, ...Object.values(objectAt(form.patternProperties)), others];
}

export function schemaAt(root: JsonObject, path: Path): SchemaLookup {
  let forms = formsOf(root, root);
  for (const [length, key] of path.entries()) {
    const next = forms.flatMap((form) => membersOf(form, key)).flatMap((member) => formsOf(member, root));
    if (next.length === 0) return { length, forms };
    forms = next.length > MAX_FORMS ? ANYTHING : next;
  }
  return { length: path.length, forms };
}
