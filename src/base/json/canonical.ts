// Equality and digests of JSON values, whatever their key order and spacing.

import { createHash, type Hash, hash } from "node:crypto";
import { runsOf } from "./frozen.ts";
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

/** For each run that requests share: the digest of the text that last came before it, and the hash's state after it. */
const lastHashed = new WeakMap<readonly unknown[], { before: string; after: Hash }>();

function hashRun(state: Hash, run: readonly unknown[]): Hash {
  const add = (): Hash => state.update(run.map(canonicalJson).join(","));
  if (!Object.isFrozen(run)) return add();
  const before = state.copy().digest("base64");
  const known = lastHashed.get(run);
  const after = known?.before === before ? known.after : add();
  lastHashed.set(run, { before, after });
  return after.copy();
}

/** The digest of a body's `canonicalJson`. A conversation costs only its new items. */
export function bodyDigest(body: unknown): string {
  if (!isObject(body)) return digestOf(canonicalJson(body));
  let state = createHash("sha256").update("{");
  const keys = Object.keys(body).filter((key) => body[key] !== undefined);
  for (const [at, key] of keys.sort().entries()) {
    const value = body[key];
    state.update(`${at > 0 ? "," : ""}${quoted(key)}:${Array.isArray(value) ? "[" : canonicalJson(value)}`);
    if (!Array.isArray(value)) continue;
    for (const [index, run] of runsOf(value).entries()) state = hashRun(state.update(index > 0 ? "," : ""), run);
    state.update("]");
  }
  return `sha256:${state.update("}").digest("hex")}`;
}

export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || canonicalJson(a) === canonicalJson(b);
}
