// The gateway's own shapes: written once with TypeBox, checked by ajv, with issues that name the fix.

import type { TString, TUnsafe } from "@sinclair/typebox";
import { type ObjectOptions, type Static, type TObject, type TProperties, type TSchema, Type } from "@sinclair/typebox";
import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { invalidRequest, type ValidationIssue } from "../errors.ts";
import { isInstant } from "./instant.ts";
import { ExactNumber, type JsonObject, pointerTo } from "./value.ts";

/** An object that takes no other fields. */
export function Closed<P extends TProperties>(properties: P, options: ObjectOptions = {}): TObject<P> {
  return Type.Object(properties, { additionalProperties: false, ...options });
}

export function OneOf<const V extends string>(values: readonly V[], options: JsonObject = {}): TUnsafe<V> {
  return Type.Unsafe<V>({ type: "string", enum: [...values], ...options });
}

/** An object with any keys, whose values all have one shape. */
export function MapOf<T extends TSchema>(value: T, options: JsonObject = {}): TUnsafe<Record<string, Static<T>>> {
  return Type.Unsafe({ type: "object", additionalProperties: value, ...options });
}

export function AnyObject(options: JsonObject = {}): TUnsafe<JsonObject> {
  return Type.Unsafe<JsonObject>({ type: "object", ...options });
}

export function Nullable<T extends TSchema>(shape: T, options: JsonObject = {}): TUnsafe<Static<T> | null> {
  return Type.Unsafe({ anyOf: [shape, { type: "null" }], ...options });
}

const NAME_PATTERN = "^[^\\u0000-\\u001f\\u007f\\ud800-\\udfff]*$";

/** An identifier that people choose. PostgreSQL can store and index any such text. */
export function Name(options: JsonObject = {}): TString {
  return Type.String({ minLength: 1, maxLength: 256, pattern: NAME_PATTERN, ...options });
}

export function Timestamp(options: JsonObject = {}): TString {
  return Type.String({ format: "date-time", ...options });
}

const MAX_ISSUES = 100;
/** Past this, only the first fault is looked for, since finding all would stall other requests. */
const MANY_VALUES = 20_000;

function faultOf({ keyword, instancePath, params, message, parentSchema, propertyName }: ErrorObject): ValidationIssue {
  const pointer = instancePath + (propertyName === undefined ? "" : pointerTo(propertyName));
  switch (keyword) {
    case "required":
      return { pointer: pointer + pointerTo(params.missingProperty), message: "is required" };
    case "additionalProperties":
      return {
        pointer: pointer + pointerTo(params.additionalProperty),
        message: `is not a known field; use ${Object.keys(parentSchema?.properties ?? {}).join(", ") || "none"}`,
      };
    case "enum":
      return { pointer, message: `must be one of ${params.allowedValues.map(String).join(", ")}` };
    case "const":
      return { pointer, message: `must be ${JSON.stringify(params.allowedValue)}` };
    case "pattern":
      if (params.pattern === NAME_PATTERN) return { pointer, message: "must have no control characters" };
      return { pointer, message: parentSchema?.expected ? `must be ${parentSchema.expected}` : String(message) };
    default:
      return { pointer, message: parentSchema?.expected ? `must be ${parentSchema.expected}` : String(message) };
  }
}

function faultsOf(found: ErrorObject[]): ValidationIssue[] {
  const errors = found.filter(({ keyword }) => keyword !== "propertyNames" && keyword !== "if");
  // A union that says what it expects speaks for its branches.
  const unions = errors.filter((error) => error.keyword === "anyOf" && error.parentSchema?.expected);
  const branches = [...new Set(unions.map(({ schemaPath }) => `${schemaPath}/`))];
  const own = errors.filter(({ schemaPath }) => !branches.some((branch) => schemaPath.startsWith(branch)));
  return own.slice(0, MAX_ISSUES).map(faultOf);
}

/** Drops null optional fields and rounds long numbers, wherever the shape describes them. Free-form parts stay. */
function tidy(shape: TSchema, value: unknown, seen: { values: number }): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof ExactNumber) return shape.type === undefined ? value : value.valueOf();
  const { items, properties, additionalProperties } = shape;
  if (Array.isArray(value)) {
    seen.values += value.length;
    return items ? value.map((item) => tidy(items, item, seen)) : value;
  }
  const rest: TSchema | undefined = typeof additionalProperties === "object" ? additionalProperties : undefined;
  if (!properties && !rest) return value;
  // Copied whole first, since assigning a key named `__proto__` would not make one.
  const copy = { ...value } as JsonObject;
  for (const key in copy) {
    seen.values++;
    const member = copy[key];
    if (typeof member !== "object") continue;
    const named: TSchema | undefined = properties && Object.hasOwn(properties, key) ? properties[key] : undefined;
    const inner = named ?? rest;
    if (named && member === null && (!shape.required?.includes(key) || "default" in named)) delete copy[key];
    else if (inner) copy[key] = tidy(inner, member, seen);
  }
  return copy;
}

export type Checked<T> = { ok: true; value: T } | { ok: false; issues: ValidationIssue[] };

export interface ShapeReader<T> {
  check(value: unknown): Checked<T>;
  /** Quicker than `check` for a value that fits as it is. Only for a shape with no defaults. */
  issues(value: unknown): ValidationIssue[];
  /** Throws a 422 that lists every fault. */
  parse(value: unknown): T;
}

export interface ReaderOptions {
  /** Reads numbers and booleans from strings, for queries and the environment. */
  coerce?: boolean;
}

function compile(shape: TSchema, { coerce = false }: ReaderOptions, allErrors: boolean): ValidateFunction {
  return new Ajv({
    allErrors,
    verbose: true,
    strict: false,
    meta: false,
    validateSchema: false,
    useDefaults: true,
    coerceTypes: coerce,
    formats: { "date-time": isInstant },
  }).compile(shape);
}

/**
 * Checks values against a shape and fills in its defaults, on a copy. A shape may carry `expected`, the words
 * that finish "must be …". Compiled at first use, so that start-up pays only for what it needs.
 */
export function shapeReader<S extends TSchema>(shape: S, options: ReaderOptions = {}): ShapeReader<Static<S>> {
  let findAll: ValidateFunction | undefined;
  let findFirst: ValidateFunction | undefined;
  const check = (input: unknown): Checked<Static<S>> => {
    const seen = { values: 0 };
    const value = tidy(shape, input, seen);
    if (seen.values > MANY_VALUES) findFirst ??= compile(shape, options, false);
    else findAll ??= compile(shape, options, true);
    const validate = (seen.values > MANY_VALUES ? findFirst : findAll) as ValidateFunction;
    return validate(value) ? { ok: true, value } : { ok: false, issues: faultsOf(validate.errors ?? []) };
  };
  return {
    check,
    issues(input) {
      findFirst ??= compile(shape, options, false);
      const checked = findFirst(input) ? undefined : check(input);
      return checked?.ok === false ? checked.issues : [];
    },
    parse(input) {
      const checked = check(input);
      if (!checked.ok) throw invalidRequest(checked.issues);
      return checked.value;
    },
  };
}
