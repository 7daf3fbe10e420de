// The dialects of JSON Schema, and the form that each keyword's value must have in them.

import { isObject, type JsonObject } from "../../base/json/value.ts";
import { compare, isNumeric, isWhole } from "./decimal.ts";

/** `mixed` is 2020-12 that also reads the older spellings of tuples and exclusive bounds. */
export type Dialect = "draft7" | "2020" | "mixed";

const DIALECTS = new Map<string, Dialect>([
  ["draft/2020-12/schema", "2020"],
  ["draft/2019-09/schema", "mixed"],
  ["draft-07/schema", "draft7"],
  ["draft-06/schema", "draft7"],
  ["draft-04/schema", "mixed"],
  ["schema", "mixed"],
]);

export function dialectNamed(uri: unknown): Dialect | undefined {
  const path = typeof uri === "string" ? /^https?:\/\/json-schema\.org\/([^#]*)#?$/.exec(uri)?.[1] : undefined;
  return DIALECTS.get(path ?? "");
}

export interface Form {
  /** Finishes "must be …". */
  expected: string;
  fits(value: unknown, parent: JsonObject): boolean;
}

const TYPES: unknown[] = ["object", "array", "string", "number", "integer", "boolean", "null"];

const isText = (value: unknown): boolean => typeof value === "string";
const isFlag = (value: unknown): boolean => typeof value === "boolean";
const isSchema = (value: unknown): boolean => isFlag(value) || isObject(value);
const isList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;
const isNames = (value: unknown): boolean =>
  Array.isArray(value) && value.every(isText) && new Set(value).size === value.length;
const isType = (value: unknown): boolean => TYPES.includes(value);

const form = (expected: string, fits: Form["fits"], ...keywords: string[]): [string, Form][] =>
  keywords.map((keyword) => [keyword, { expected, fits }]);
const count = (...keywords: string[]): [string, Form][] =>
  form("a whole number, 0 or more", (n) => isNumeric(n) && isWhole(n) && compare(n, 0) >= 0, ...keywords);
const schema = (...keywords: string[]): [string, Form][] =>
  form("a schema: an object or a boolean", isSchema, ...keywords);
const schemas = (...keywords: string[]): [string, Form][] => form("a list of one or more schemas", isList, ...keywords);
const exclusive = (keyword: string, bound: string): [string, Form][] =>
  form("a number", (value, parent) => isNumeric(value) || (isFlag(value) && bound in parent), keyword);

const DRAFT_7 = [
  ...form("the address of draft 7 or draft 2020-12, or be left out", (uri) => !!dialectNamed(uri), "$schema"),
  ...form("a string", isText, "$id", "$ref", "$comment", "title", "description", "format", "pattern"),
  ...form("true or false", isFlag, "uniqueItems", "nullable", "readOnly", "writeOnly"),
  ...form("a number", isNumeric, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
  ...form("a number above 0", (value) => isNumeric(value) && compare(value, 0) > 0, "multipleOf"),
  ...form("a list", Array.isArray, "enum", "examples"),
  ...form("any value", () => true, "const"),
  ...form("a list of distinct property names", isNames, "required"),
  ...form("an object", isObject, "properties", "patternProperties", "definitions", "$defs"),
  ...form(
    `one of ${TYPES.join(", ")}, or a list of them`,
    (value) => isType(value) || (isList(value) && isNames(value) && value.every(isType)),
    "type",
  ),
  ...form(
    "an object of schemas or lists of distinct property names",
    (value) => isObject(value) && Object.values(value).every((member) => isSchema(member) || isNames(member)),
    "dependencies",
  ),
  ...form("a schema or a list of schemas", (value) => isSchema(value) || isList(value), "items"),
  ...count("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
  ...schema("not", "if", "then", "else", "additionalProperties", "propertyNames", "additionalItems", "contains"),
  ...schemas("allOf", "anyOf", "oneOf"),
];

const ADDED_SINCE = [
  ...form("a string", isText, "$anchor", "$dynamicAnchor", "$dynamicRef"),
  ...form("replaced by $ref", () => false, "$recursiveRef"),
  ...form("an object", isObject, "dependentSchemas"),
  ...form(
    "an object of lists of distinct property names",
    (value) => isObject(value) && Object.values(value).every(isNames),
    "dependentRequired",
  ),
  ...count("minContains", "maxContains"),
  ...schema("unevaluatedProperties", "unevaluatedItems"),
  ...schemas("prefixItems"),
];

const ONE_SCHEMA = "one schema; a tuple's schemas go in prefixItems";

/** A keyword that is not listed is an annotation. */
export const KEYWORDS: Record<Dialect, ReadonlyMap<string, Form>> = {
  draft7: new Map(DRAFT_7),
  "2020": new Map([...DRAFT_7, ...ADDED_SINCE, ...form(ONE_SCHEMA, isSchema, "items")]),
  mixed: new Map([
    ...DRAFT_7,
    ...ADDED_SINCE,
    ...form(ONE_SCHEMA, (value, parent) => isSchema(value) || (isList(value) && !("prefixItems" in parent)), "items"),
    ...exclusive("exclusiveMinimum", "minimum"),
    ...exclusive("exclusiveMaximum", "maximum"),
  ]),
};
