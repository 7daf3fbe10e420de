// Finds what some client could take for a call, where the gateway's reading of a reply has none.

import type { CountersignError } from "../base/errors.ts";
import { isBlank, isEmpty, isText } from "../base/json/lenient.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import { upstreamFailed } from "../upstream/failure.ts";

/** In every reply, so not worth folding. */
const ORDINARY = new Set(["id", "object", "created", "model", "usage", "index", "role", "finish_reason"]);

/** What the formats of other providers and frameworks call a call or a piece of one, as a key or a `type`, folded. */
const CALL_WORD =
  /(?:(?<!^RE)CALL(?:CHUNK|DELTA)?|TOOLUSE|TOOLINVOCATION|APPROVALREQUEST)S?$|^(?:FUNCTION$|INPUTJSON|TOOLINPUT)/;
const ARGUMENTS_WORD = /^(ARGUMENTS|ARGS)$/;
/** These mean arguments only beside a name. */
const INPUT_WORD = /^(INPUT|PARAMETERS)$/;
/** Reports of what the provider ran itself, which no client runs again. */
const HOSTED_WORD = /^(EXECUTEDTOOLS|SERVERTOOL|MCPTOOLUSE|WEBSEARCHCALL)/;

/** Go's decoder matches keys in any case, and some SDKs take camel case too. */
function fold(key: string): string {
  return key.toUpperCase().replace(/[_-]/g, "");
}

export function ambiguous(what: string): CountersignError {
  return upstreamFailed(`sent a reply whose calls cannot be told for certain (${what})`);
}

type LookAlikeFinder = (value: unknown) => string | undefined;

/** Gives a function that finds a key of a value which some client would read in the place of one of `keys`. */
export function lookAlikeFinder(keys: readonly string[]): LookAlikeFinder {
  const [exact, folded] = [new Set(keys), new Set(keys.map(fold))];
  return (value) => {
    if (!isObject(value)) return undefined;
    for (const key in value) {
      if (exact.has(key) || ORDINARY.has(key) || isEmpty(value[key])) continue;
      if (key === "__proto__" || folded.has(fold(key))) return key;
    }
    return undefined;
  };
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
export function holdsCall(value: unknown, except?: readonly string[]): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsCall(item));
  if (!isObject(value)) return false;
  const skipped = except ?? hostedMembers(value);
  for (const key in value) if (!skipped.includes(key) && isCallMember(value, key)) return true;
  return false;
}

/** Gives a check that throws a 502 if a part of a reply has a look-alike key, or a call outside the members in `except`. */
export function partChecker(lookAlikeIn: LookAlikeFinder): (part: JsonObject, except: readonly string[]) => void {
  return (part, except) => {
    if (lookAlikeIn(part) !== undefined) throw ambiguous("a key that passes for another");
    if (holdsCall(part, except)) throw ambiguous("a call out of place");
  };
}
