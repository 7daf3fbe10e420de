// Turns a JSON Schema into a fast-check arbitrary.

import fc, { type Arbitrary } from "fast-check";
import { describeIssues } from "../../base/errors.ts";
import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject, stepsOf, writeJson } from "../../base/json/value.ts";
import { schemaTasks } from "../../contract/schema/tasks.ts";
import { anyOf, type Literals, numberIn, numbersOf, sizesNear, stringsOf, weighted } from "./scalars.ts";

export interface Hints extends Literals {
  /** By property name: the literals most likely to matter there. A name that the schema lacks is tried as well. */
  properties?: ReadonlyMap<string, Literals>;
}

const NONE: Literals = { numbers: [], strings: [] };
const SCALARS = ["null", "boolean", "number", "string"];
/** Past this, only what the schema requires is made. */
const MAX_DEPTH = 5;
/** Past this, a schema requires itself for ever. */
const MAX_STEPS = 40;
const MAX_HINTED_ITEMS = 120;
const MAX_MISSES = 2000;

interface Place {
  near: Literals;
  depth: number;
  steps: number;
}

const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** Close to the intersection of the two. */
function merge(first: JsonObject, second: unknown): JsonObject {
  const other = objectOf(second);
  const merged = { ...first, ...other };
  const properties = new Map(Object.entries(objectOf(first.properties)));
  for (const [name, schema] of Object.entries(objectOf(other.properties))) {
    properties.set(name, properties.has(name) ? { allOf: [properties.get(name), schema] } : schema);
  }
  if (properties.size > 0) merged.properties = Object.fromEntries(properties);
  if (merged.required) merged.required = [...listOf(first.required), ...listOf(other.required)];
  for (const key of ["$ref", "allOf", "anyOf", "oneOf"]) {
    if (first[key] && other[key]) merged.allOf = [{ [key]: first[key] }, ...listOf(merged.allOf)];
  }
  return merged;
}

/** Made at first use, so that a recursive schema costs only as much as the values drawn from it. */
function lazy<T>(make: () => Arbitrary<T>): Arbitrary<T> {
  let made: Arbitrary<T> | undefined;
  return fc.constant(null).chain(() => (made ??= make()));
}

class Generator {
  readonly #root: unknown;
  readonly #hints: Hints;

  constructor(root: unknown, hints: Hints) {
    this.#root = root;
    this.#hints = hints;
  }

  of(given: unknown, outer: Place): Arbitrary<unknown> {
    if (outer.steps > MAX_STEPS) return fc.constant(null);
    const place = { ...outer, steps: outer.steps + 1 };
    const schema = objectOf(given);
    const without = (key: string): JsonObject => ({ ...schema, [key]: undefined });
    if (typeof schema.$ref === "string") return this.of(merge(without("$ref"), this.#target(schema.$ref)), place);
    if (Array.isArray(schema.allOf)) return this.of(schema.allOf.reduce(merge, without("allOf")), place);
    if (schema.const !== undefined) return fc.constant(schema.const);
    if (Array.isArray(schema.enum)) return anyOf(schema.enum) ?? fc.constant(null);
    const union = ["anyOf", "oneOf"].find((key) => listOf(schema[key]).length > 0);
    if (union) {
      const branches = listOf(schema[union]).map((branch) => lazy(() => this.of(merge(without(union), branch), place)));
      return fc.oneof(...branches);
    }
    const any =
      place.depth < MAX_DEPTH - 2 || schema.properties || schema.items ? [...SCALARS, "array", "object"] : SCALARS;
    const types = [schema.type ?? any, schema.nullable === true ? "null" : []].flat();
    return fc.oneof(...types.map((type) => lazy(() => this.#ofType(type, schema, place))));
  }

  #target(reference: string): unknown {
    const steps = stepsOf(decodeURIComponent(reference));
    return steps.reduce((node, step) => (node as JsonObject | undefined)?.[step], this.#root);
  }

  #ofType(type: unknown, schema: JsonObject, place: Place): Arbitrary<unknown> {
    if (type === "boolean") return fc.boolean();
    if (type === "string") return stringsOf(schema, place.near, this.#hints);
    if (type === "number" || type === "integer") return numbersOf(schema, place.near, this.#hints, type === "integer");
    const inner = { ...place, depth: place.depth + 1 };
    if (type === "array") return this.#arrays(schema, inner);
    return type === "object" ? this.#objects(schema, inner) : fc.constant(null);
  }

  #arrays(schema: JsonObject, place: Place): Arbitrary<unknown[]> {
    const leading = listOf(schema.prefixItems ?? schema.items).map((item) => this.of(item, place));
    const rest = Array.isArray(schema.items) ? schema.additionalItems : schema.items;
    const { near } = place;
    const item = lazy(() => this.of(rest, { ...place, near: { ...near, counted: false } }));
    const least = numberIn(schema.minItems) ?? 0;
    const room = rest === false ? leading.length : place.depth > MAX_DEPTH ? 0 : MAX_HINTED_ITEMS;
    const most = Math.max(least, Math.min(room, numberIn(schema.maxItems) ?? room));
    const few = fc.integer({ min: least, max: Math.min(most, Math.max(least, leading.length) + 3) });
    // Long lists only near the top and of a stated kind, as lengths multiply.
    const sized = (sizes: number[]) => (place.depth <= 2 && rest ? sizesNear(sizes, least, most) : undefined);
    const long = sized([...near.numbers, ...this.#hints.numbers, Number(schema.maxItems), least]);
    return weighted([9, few], [1, long], [9, near.counted ? sized(near.numbers) : undefined])
      .chain((length) => fc.tuple(...Array.from({ length }, (_, index) => leading[index] ?? item)))
      .map((items) =>
        schema.uniqueItems ? [...new Map(items.map((each) => [writeJson(each), each])).values()] : items,
      );
  }

  #objects(schema: JsonObject, place: Place): Arbitrary<JsonObject> {
    const declared = new Map(Object.entries(objectOf(schema.properties)));
    const required = new Set(listOf(schema.required).map(String));
    const { additionalProperties: others } = schema;
    const member = (name: string): Arbitrary<[string, unknown][]> =>
      lazy(() =>
        this.of(declared.get(name) ?? others, { ...place, near: this.#hints.properties?.get(name) ?? place.near }),
      ).map((value) => [[name, value]]);
    const absent = fc.constant<[string, unknown][]>([]);
    const members = [...required].map(member);
    if (place.depth <= MAX_DEPTH) {
      const optional = [...declared.keys()].filter((name) => !required.has(name) && declared.get(name) !== false);
      members.push(...optional.map((name) => weighted([1, absent], [2, member(name)])));
      const hinted = [...(this.#hints.properties?.keys() ?? []), "x"].filter(
        (name) => !declared.has(name) && !required.has(name),
      );
      const extra = others === false ? undefined : anyOf(hinted.map(member))?.chain((chosen) => chosen);
      members.push(weighted([declared.size > 0 ? 6 : 1, absent], [1, extra]));
    }
    return fc.tuple(...members).map((entries) => Object.fromEntries(entries.flat()));
  }
}

/** Values of which most fit the schema. Keywords such as `not` and `if` are not followed. */
export function valuesLike(schema: unknown, hints: Hints = NONE): Arbitrary<unknown> {
  return new Generator(schema, hints).of(schema, { near: NONE, depth: 0, steps: 0 });
}

/** Values that fit the schema, as the gateway checks it. Drawing throws when none can be found. */
export function valuesOf(schema: unknown, hints: Hints = NONE): Arbitrary<unknown> {
  const { argumentIssues } = schemaTasks();
  const schemaText = writeJson(schema);
  let misses = 0;
  return valuesLike(schema, hints).filter((value) => {
    const issues = argumentIssues([schemaText, writeJson(value)], new Map());
    misses = issues.length > 0 ? misses + 1 : 0;
    if (misses > MAX_MISSES) throw new Error(`No value was found that fits the schema: ${describeIssues(issues)}`);
    return issues.length === 0;
  });
}
