// Equality and digests of JSON values, whatever their key order and spacing.

import { hash } from "node:crypto";
import { decimalValue } from "./number.ts";
import { ExactNumber, isObject } from "./value.ts";

/** `sha256:` and the hex SHA-256. */
export function digestOf(data: string | Uint8Array): string {
  return `sha256:${hash("sha256", data)}`;
}

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

const quoted = (text: string): string => (NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text));

/**
 * Text that two values share exactly when they are equal. It is RFC 8785 wherever that applies, and also takes
 * what that refuses: lone surrogates, escaped as `JSON.stringify` does, and numbers that a double cannot hold.
 */
export function canonicalJson(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  if (value instanceof ExactNumber) return decimalValue(value.text);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  let members = "";
  for (const key of Object.keys(value).sort()) {
    if (value[key] !== undefined) members += `${members && ","}${quoted(key)}:${canonicalJson(value[key])}`;
  }
  return `{${members}}`;
}

export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || canonicalJson(a) === canonicalJson(b);
}
