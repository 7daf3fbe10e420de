// Refuses a governed reply in which some client could find a call that the gateway would not.

import type { CountersignError } from "../../base/errors.ts";
import { isBlank, isEmpty, isText, listOf } from "../../base/json/lenient.ts";
import { type JsonDocument, mayRepeatOutside } from "../../base/json/read.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { upstreamFailed } from "../../upstream/failure.ts";

const READ_KEYS = ["choices", "message", "delta", "content", "tool_calls", "function_call"];
const CALL_KEYS = ["type", "function", "custom", "name", "arguments"];
const KEYS = new Set([...READ_KEYS, ...CALL_KEYS]);
/** In every reply, so not worth folding. */
const ORDINARY = new Set(["id", "object", "created", "model", "usage", "index", "role", "finish_reason"]);
const FOLDED_KEYS = new Set([...KEYS].map(fold));
const INSIDE_ARGUMENTS = /^\/choices\/\d+\/(message|delta)\/(tool_calls\/\d+\/function|function_call)\/arguments\//;

/** What the formats of other providers and frameworks call a call or a piece of one, as a key or a `type`, folded. */
const CALL_WORD =
  /(?:(?<!^RE)CALL(?:CHUNK|DELTA)?|TOOLUSE|TOOLINVOCATION|APPROVALREQUEST)S?$|^(?:FUNCTION$|INPUTJSON|TOOLINPUT)/;
const ARGUMENTS_WORD = /^(ARGUMENTS|ARGS)$/;
/** These mean arguments only beside a name. */
const INPUT_WORD = /^(INPUT|PARAMETERS)$/;
/** Reports of what the provider ran itself, which no client runs again. */
const HOSTED_WORD = /^(EXECUTEDTOOLS|SERVERTOOL|MCPTOOLUSE|WEBSEARCHCALL)/;
/** Counts, tokens, and the request's own tools sent back. */
const NOT_SEARCHED = { body: ["choices", "usage", "tools", "tool_choice"], choice: ["message", "delta", "logprobs"] };

/** Go's decoder matches keys in any case, and some SDKs take camel case too. */
function fold(key: string): string {
  return key.toUpperCase().replace(/[_-]/g, "");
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

/** Some providers put a blank `function_call` on every message. */
export function isLegacyCall(value: unknown): boolean {
  return isObject(value) ? !isBlank(value.name) || !isBlank(value.arguments) : !isBlank(value);
}

/** Counts, flags and blanks name no tool. */
function hasText(value: unknown): boolean {
  return isObject(value) || Array.isArray(value) ? Object.values(value).some(hasText) : isText(value);
}

function isCallMember(holder: JsonObject, key: string): boolean {
  const value = holder[key];
  if (isBlank(value) || isEmpty(value) || (ORDINARY.has(key) && typeof value !== "object")) return false;
  const word = fold(key);
  if (HOSTED_WORD.test(word)) return false;
  if (ARGUMENTS_WORD.test(word) || (INPUT_WORD.test(word) && isText(holder.name))) return true;
  if (word === "TYPE" && isText(value)) return CALL_WORD.test(fold(value));
  return (CALL_WORD.test(word) && hasText(value)) || holdsCall(value);
}

const hostedMembers = ({ type }: JsonObject): string[] =>
  isText(type) && HOSTED_WORD.test(fold(type)) ? ["type", "input", "args"] : [];

/** Whether there is a call of any format, at any depth, outside the members named in `except`. */
function holdsCall(value: unknown, except?: readonly string[]): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsCall(item));
  if (!isObject(value)) return false;
  const skipped = except ?? hostedMembers(value);
  for (const key in value) if (!skipped.includes(key) && isCallMember(value, key)) return true;
  return false;
}

/** Whether a function call also has another name or other arguments, which some client would read instead. */
export function readsTwoWays(call: unknown): boolean {
  if (!isObject(call) || !isObject(call.function)) return false;
  const { name, arguments: given } = call.function;
  if (isText(name) && !isBlank(call.name) && call.name !== name) return true;
  const judged = ["type", "function", "custom", ...(call.arguments === given ? ["arguments"] : [])];
  return holdsCall({ ...call, name }, judged) || holdsCall(call.function, ["arguments"]);
}

function checkPart(part: JsonObject, except: readonly string[]): void {
  if (lookAlikeIn(part) !== undefined) throw ambiguous("a key that passes for another");
  if (holdsCall(part, except)) throw ambiguous("a call out of place");
}

function checkCall(call: unknown): void {
  if (!isObject(call)) throw ambiguous("a call that is not an object");
  if ((lookAlikeIn(call) ?? lookAlikeIn(call.function)) !== undefined) throw ambiguous("a key that passes for another");
  if (readsTwoWays(call)) throw ambiguous("a call that reads two ways");
}

function checkMessage(message: unknown, mayHoldCalls: boolean): void {
  if (message == null) return;
  if (!isObject(message)) throw ambiguous("a message that is not an object");
  const { tool_calls, function_call } = message;
  if (tool_calls != null && !Array.isArray(tool_calls)) throw ambiguous("tool_calls is not an array");
  if (!isBlank(function_call) && !isObject(function_call)) throw ambiguous("function_call is not an object");
  checkPart(message, mayHoldCalls ? ["tool_calls", "function_call"] : []);
  for (const call of listOf(tool_calls)) checkCall(call);
  if (isObject(function_call)) checkCall({ function: function_call });
}

/** `place` is where calls belong: `message` in a completion, `delta` in a chunk. */
export function checkEnvelope(body: JsonObject, { duplicates }: JsonDocument, place: "message" | "delta"): void {
  if (mayRepeatOutside(INSIDE_ARGUMENTS, duplicates)) throw ambiguous("a repeated key");
  if (body.choices != null && !Array.isArray(body.choices)) throw ambiguous("choices is not an array");
  checkPart(body, NOT_SEARCHED.body);
  for (const choice of listOf(body.choices)) {
    if (!isObject(choice)) throw ambiguous("a choice that is not an object");
    checkPart(choice, NOT_SEARCHED.choice);
    checkMessage(choice.message, place === "message");
    checkMessage(choice.delta, place === "delta");
  }
}
