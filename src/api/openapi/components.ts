// Turns the gateway's shapes into plain JSON Schemas that refer to each other by name.

import type { TSchema } from "@sinclair/typebox";
import { isObject, type JsonObject } from "../../base/json/value.ts";

export const COMPONENTS = "#/components/schemas/";

const ONE = ["items", "additionalProperties", "propertyNames", "not", "if", "then", "else"];
const LIST = ["anyOf", "oneOf", "allOf"];

/** A copy of the schema, with `change` applied to the schemas directly inside it. */
export function mapInner(schema: JsonObject, change: (inner: JsonObject) => JsonObject): JsonObject {
  const mapped = ([keyword, value]: [string, unknown]): [string, unknown] => {
    if (LIST.includes(keyword)) return [keyword, (value as JsonObject[]).map(change)];
    if (ONE.includes(keyword) && isObject(value)) return [keyword, change(value)];
    if (keyword !== "properties") return [keyword, value];
    const members = Object.entries(value as Record<string, JsonObject>);
    return [keyword, Object.fromEntries(members.map(([name, inner]) => [name, change(inner)]))];
  };
  return Object.fromEntries(Object.entries(schema).map(mapped));
}

/** A field with a default is filled in before its shape is checked, so a sender may leave it out. */
export function requiredOf({ required = [], properties }: TSchema | JsonObject): string[] {
  return (required as string[]).filter((name) => (properties as TSchema)?.[name]?.default === undefined);
}

export class Components {
  /** By the shape's text, since TypeBox copies a shape to make it optional. */
  readonly #names = new Map<string, string>();

  constructor(named: Record<string, TSchema>) {
    for (const [name, shape] of Object.entries(named)) this.named(shape, name);
  }

  /** A reference to the shape, which gets this name unless it has one. */
  named(shape: TSchema, name: string): JsonObject {
    const text = JSON.stringify(shape);
    if (!this.#names.has(text)) this.#names.set(text, name);
    return this.schemaOf(shape);
  }

  schemaOf(shape: JsonObject): JsonObject {
    const name = this.#names.get(JSON.stringify(shape));
    return name ? { $ref: COMPONENTS + name } : this.#spelledOut(shape);
  }

  get schemas(): Record<string, JsonObject> {
    const sorted = [...this.#names].sort(([, first], [, second]) => (first < second ? -1 : 1));
    return Object.fromEntries(sorted.map(([text, name]) => [name, this.#spelledOut(JSON.parse(text))]));
  }

  #spelledOut(shape: JsonObject): JsonObject {
    const { expected: _wording, required: _all, ...schema } = mapInner(shape, (inner) => this.schemaOf(inner));
    const required = requiredOf(shape);
    return required.length > 0 ? { ...schema, required } : schema;
  }
}
