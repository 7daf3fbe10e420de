// Lists the secrets in an argument, at any depth, without their values.

import { ExactNumber, isObject, pointerTo } from "../../base/json/value.ts";
import { findSecrets } from "../../base/secrets.ts";
import type { FoundSecret, ParsedSecrets } from "../../policy/parsed.ts";

const SEPARATOR = " = ";
const characters = (text: string): number => [...text].length;

/** The name is searched with the value, since some secrets are known only by what they are called. */
function secretsInText(name: string, text: string): FoundSecret[] {
  const skipped = name.length + SEPARATOR.length;
  let [units, points] = [0, 0];
  // Rego counts characters, and JavaScript UTF-16 units. Places come in order, so each part is counted once.
  const placeOf = (index: number): number => {
    const next = Math.max(0, index - skipped);
    points += characters(text.slice(units, next));
    units = next;
    return points;
  };
  return findSecrets(name + SEPARATOR + text).map(({ kind, start, end }) => ({
    kind,
    pointer: "",
    start: placeOf(start),
    end: placeOf(end),
  }));
}

/** Pointers are relative to `value`. */
function secretsIn(name: string, value: unknown): FoundSecret[] {
  if (typeof value === "string") return secretsInText(name, value);
  if (typeof value === "number") return secretsInText(name, String(value));
  if (value instanceof ExactNumber) return secretsInText(name, value.text);
  const members = Array.isArray(value) || isObject(value) ? Object.entries(value) : [];
  const inMembers = members.flatMap(([key, member]) => {
    const found = secretsIn(key, member);
    if (found.length === 0) return found;
    const step = pointerTo(findSecrets(key).length > 0 ? "*" : key);
    return found.map((secret) => ({ ...secret, pointer: step + secret.pointer }));
  });
  return [...secretsInText(name, ""), ...inMembers];
}

export function parse(value: unknown, name: string): ParsedSecrets {
  return { found: secretsIn(name, value), unknown: [] };
}
