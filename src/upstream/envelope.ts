// Refuses a governed reply in which some client could find a call that the gateway would not.

import type { CountersignError } from "../errors.ts";
import { type JsonDocument, mayRepeatOutside } from "../json/read.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import { upstreamFailed } from "./failure.ts";
import { isBlank, isEmpty, listOf } from "./values.ts";

const READ_KEYS = ["choices", "message", "delta", "content", "tool_calls", "function_call"];
const CALL_KEYS = ["type", "function", "custom", "name", "arguments"];
const KEYS = new Set([...READ_KEYS, ...CALL_KEYS]);
/** In every reply, so not worth folding. */
const ORDINARY = new Set(["id", "object", "created", "model", "usage", "index", "role", "finish_reason"]);
const FOLDED_KEYS = new Set([...KEYS].map(fold));
const CALL_PARTS = new Set<unknown>(["tool_use", "tool_call", "tool_call_chunk", "function_call", "function"]);
const INSIDE_ARGUMENTS = /^\/choices\/\d+\/(message|delta)\/(tool_calls\/\d+\/function|function_call)\/arguments\//;

/** Go's decoder matches keys in any case, and some SDKs take camel case too. */
function fold(key: string): string {
  return key.toUpperCase().replaceAll("_", "");
}

function ambiguous(what: string): CountersignError {
  return upstreamFailed(`sent a reply whose calls cannot be told for certain (${what})`);
}

/** A key of the value that some client would read in the place of another. */
export function lookAlikeIn(value: unknown): string | undefined {
  if (!isObject(value)) return undefined;
  for (const key in value) {
    if (KEYS.has(key) || ORDINARY.has(key) || isEmpty(value[key])) continue;
    if (key === "__proto__" || FOLDED_KEYS.has(fold(key))) return key;
  }
  return undefined;
}

function checkKeys(value: unknown): void {
  if (lookAlikeIn(value) !== undefined) throw ambiguous("a key that passes for another");
}

/** Some providers put a blank `function_call` on every message. */
export function isLegacyCall(value: unknown): boolean {
  return isObject(value) ? !isBlank(value.name) || !isBlank(value.arguments) : !isBlank(value);
}

function holdsCalls(holder: JsonObject): boolean {
  return !isEmpty(holder.tool_calls) || isLegacyCall(holder.function_call);
}

function checkMessage(message: unknown, mayHoldCalls: boolean): void {
  if (message == null) return;
  if (!isObject(message)) throw ambiguous("a message that is not an object");
  const { tool_calls, function_call, content } = message;
  checkKeys(message);
  checkKeys(function_call);
  if (!mayHoldCalls && holdsCalls(message)) throw ambiguous("a call out of place");
  if (tool_calls != null && !Array.isArray(tool_calls)) throw ambiguous("tool_calls is not an array");
  if (!isBlank(function_call) && !isObject(function_call)) throw ambiguous("function_call is not an object");
  if (listOf(content).some((part) => isObject(part) && CALL_PARTS.has(part.type))) throw ambiguous("a call in content");
  for (const call of listOf(tool_calls)) {
    if (!isObject(call)) throw ambiguous("a call that is not an object");
    checkKeys(call);
    checkKeys(call.function);
  }
}

/** `place` is where calls belong: `message` in a completion, `delta` in a chunk. */
export function checkEnvelope(body: JsonObject, { duplicates }: JsonDocument, place: "message" | "delta"): void {
  if (mayRepeatOutside(INSIDE_ARGUMENTS, duplicates)) throw ambiguous("a repeated key");
  if (body.choices != null && !Array.isArray(body.choices)) throw ambiguous("choices is not an array");
  checkMessage(body, false);
  checkMessage(isObject(body.message) ? body.message : undefined, false);
  for (const choice of listOf(body.choices)) {
    if (!isObject(choice)) throw ambiguous("a choice that is not an object");
    checkMessage(choice, false);
    checkMessage(choice.message, place === "message");
    checkMessage(choice.delta, place === "delta");
  }
}
