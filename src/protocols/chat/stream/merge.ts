// Adds one streamed piece of an object to what has arrived of it.

import { isEmpty } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import { partsOf } from "../content.ts";

/** Strings that arrive in pieces. Any other string is repeated or replaced. */
const RUNNING = new Set([
  "content",
  "refusal",
  "reasoning",
  "reasoning_content",
  "reasoning_text",
  "text",
  "summary",
  "transcript",
  "data",
  "input",
  "arguments",
]);

function continues(last: unknown, part: unknown): last is JsonObject {
  if (!isObject(last) || !isObject(part) || last.type !== part.type || last.index !== part.index) return false;
  return part.type === "text" || part.type === "reasoning.text" || part.type === "reasoning.summary";
}

function append(parts: unknown[], more: unknown[]): unknown[] {
  for (const part of more) {
    const last = parts.at(-1);
    if (continues(last, part)) mergeInto(last, part as JsonObject);
    else parts.push(isObject(part) ? { ...part } : part);
  }
  return parts;
}

export function mergeField(target: JsonObject, key: string, value: unknown): void {
  if (key === "__proto__") return;
  const known = Object.hasOwn(target, key) ? target[key] : undefined;
  if (typeof value === "string" && typeof known === "string" && RUNNING.has(key)) target[key] = known + value;
  else if (isEmpty(value)) target[key] = known ?? value;
  else if (isObject(value)) target[key] = mergeInto(isObject(known) ? known : {}, value);
  else if (Array.isArray(value) || (key === "content" && Array.isArray(known))) {
    target[key] = append(isEmpty(known) ? [] : partsOf(known), partsOf(value));
  } else target[key] = value;
}

function mergeInto(target: JsonObject, piece: JsonObject): JsonObject {
  for (const key in piece) mergeField(target, key, piece[key]);
  return target;
}

/** For fields that are sent whole each time: the latest that says something stands. */
export function keepLatest(target: JsonObject, source: JsonObject, except: string): void {
  for (const key in source) {
    const value = source[key];
    if (key === except || key === "__proto__") continue;
    if (target[key] === undefined || !(isEmpty(value) || value === 0)) target[key] = value;
  }
}
