// Finds an argument that rules would overlook, and that a server which ignores case would take for one of its own.

import { isObject, type JsonObject, stepsOf } from "../../base/json/value.ts";
import { folded } from "../../judge/guard.ts";

/** With those that they refer to or combine. */
function expanded(root: unknown, schemas: unknown[]): JsonObject[] {
  const found = new Set(schemas.filter(isObject));
  for (const { $ref, allOf, anyOf, oneOf, then, else: otherwise } of found) {
    const steps = typeof $ref === "string" && /^#(\/|$)/.test($ref) ? stepsOf($ref) : undefined;
    const referred = steps?.reduce((at, step) => (at as JsonObject | undefined)?.[step], root);
    for (const other of [referred, allOf, anyOf, oneOf, then, otherwise].flat()) if (isObject(other)) found.add(other);
  }
  return [...found];
}

const isNested = (value: unknown): boolean => isObject(value) || Array.isArray(value);

/** `values` all stand where `given` apply. */
function findIn(root: unknown, given: unknown[], values: unknown[]): string | undefined {
  const schemas = expanded(root, given);
  if (schemas.length === 0) return undefined;
  const lists = schemas.map(({ properties }) => properties).filter(isObject);
  let names: Map<string, string> | undefined;
  /** By property. Those that no schema names share the key null. */
  const inner = new Map<string | null, unknown[]>();
  for (const [key, value] of values.filter(isObject).flatMap(Object.entries)) {
    const isListed = lists.some((list) => Object.hasOwn(list, key));
    if (!isListed) {
      names ??= new Map(lists.flatMap(Object.keys).map((name) => [folded(name), name]));
      const name = names.get(folded(key));
      if (name !== undefined) return `${JSON.stringify(key)} differs from ${JSON.stringify(name)} only in case`;
    }
    const place = isListed ? key : null;
    if (isNested(value) && !inner.get(place)?.push(value)) inner.set(place, [value]);
  }
  for (const [key, nested] of inner) {
    const own = key === null ? schemas.map((schema) => schema.additionalProperties) : lists.map((list) => list[key]);
    const found = findIn(root, own, nested);
    if (found) return found;
  }
  const items = values.filter(Array.isArray).flat().filter(isNested);
  if (items.length === 0) return undefined;
  return findIn(
    root,
    schemas.flatMap((schema) => [schema.items, schema.prefixItems].flat()),
    items,
  );
}

/** Says which key differs only in case from a property that the schema has in that place. */
export const misnamedArgument = (schema: unknown, given: unknown): string | undefined =>
  findIn(schema, [schema], [given]);
