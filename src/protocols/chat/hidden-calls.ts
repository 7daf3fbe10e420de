// Refuses a governed reply in which some client could find a call that the gateway would not.

import { isBlank, isText, listOf } from "../../base/json/lenient.ts";
import { type JsonDocument, mayRepeatOutside } from "../../base/json/read.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { ambiguous, holdsCall, lookAlikeFinder, partChecker } from "../hidden-calls.ts";
import { checkRole } from "../speakers.ts";

const READ_KEYS = ["choices", "message", "delta", "content", "tool_calls", "function_call"];
const CALL_KEYS = ["type", "function", "custom", "name", "arguments"];
const INSIDE_ARGUMENTS = /^\/choices\/\d+\/(message|delta)\/(tool_calls\/\d+\/function|function_call)\/arguments\//;

/** Counts, tokens, and the request's own tools sent back. */
const NOT_SEARCHED = { body: ["choices", "usage", "tools", "tool_choice"], choice: ["message", "delta", "logprobs"] };

/** A key of the value that some client would read in the place of another. */
export const lookAlikeIn = lookAlikeFinder([...READ_KEYS, ...CALL_KEYS]);

/** Some providers put a blank `function_call` on every message. */
export function isLegacyCall(value: unknown): boolean {
  return isObject(value) ? !isBlank(value.name) || !isBlank(value.arguments) : !isBlank(value);
}

/** Whether a function call also has another name or other arguments, which some client would read instead. */
export function readsTwoWays(call: unknown): boolean {
  if (!isObject(call) || !isObject(call.function)) return false;
  const { name, arguments: given } = call.function;
  if (isText(name) && !isBlank(call.name) && call.name !== name) return true;
  const judged = ["type", "function", "custom", ...(call.arguments === given ? ["arguments"] : [])];
  return holdsCall({ ...call, name }, judged) || holdsCall(call.function, ["arguments"]);
}

const checkPart = partChecker(lookAlikeIn);

function checkCall(call: unknown): void {
  if (!isObject(call)) throw ambiguous("a call that is not an object");
  if ((lookAlikeIn(call) ?? lookAlikeIn(call.function)) !== undefined) throw ambiguous("a key that passes for another");
  if (readsTwoWays(call)) throw ambiguous("a call that reads two ways");
}

function checkMessage(message: unknown, mayHoldCalls: boolean): void {
  if (message == null) return;
  if (!isObject(message)) throw ambiguous("a message that is not an object");
  checkRole(message);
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
