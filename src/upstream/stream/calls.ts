// Puts one choice's call fragments together, however the provider numbers them.

import { isObject, type JsonObject } from "../../json/value.ts";
import { argumentText, type Sources } from "../proposals.ts";
import { isBlank, isText } from "../values.ts";
import { mergeField } from "./merge.ts";

function functionOf(call: JsonObject): JsonObject {
  return [call.function, call.custom].find(isObject) ?? {};
}

/** Adds a fragment of `{name, arguments}`, found at `pointer`. A name may be repeated or arrive in pieces. */
export function addToFunction(target: JsonObject, piece: JsonObject, pointer: string, sources: Sources): void {
  for (const key in piece) {
    const value = piece[key];
    if (key === "arguments" && value != null) mergeField(target, key, argumentText(value, pointer, sources));
    else if (key === "name" && isText(value) && isText(target.name) && !value.startsWith(target.name)) {
      target.name += value;
    } else mergeField(target, key, value);
  }
}

/**
 * Whether a fragment opens another call in the place of `current`. Where that is unclear the fragments are joined,
 * which leaves arguments that do not parse: a call is never made up.
 */
function opensAnother(current: JsonObject, fragment: JsonObject): boolean {
  const known = functionOf(current);
  const { name } = functionOf(fragment);
  if (!isText(name) || !isText(known.name)) return false;
  if (isText(fragment.id) && isText(current.id) && fragment.id !== current.id) return true;
  if (fragment.index == null && !isText(fragment.id)) return true;
  return name !== known.name && !isBlank(known.arguments);
}

export class CallAssembly {
  readonly calls: JsonObject[] = [];
  readonly #byIndex = new Map<unknown, JsonObject>();
  readonly #byId = new Map<unknown, JsonObject>();

  add(fragment: JsonObject, pointer: string, sources: Sources): void {
    const call = this.#callFor(fragment);
    for (const key in fragment) {
      const value = fragment[key];
      if (key === "index" || (key === "id" && isText(call.id))) continue;
      if (key === "function" && isObject(value)) {
        if (!isObject(call.function)) call.function = {};
        addToFunction(call.function as JsonObject, value, `${pointer}/function`, sources);
      } else mergeField(call, key, value);
    }
    if (fragment.index != null) this.#byIndex.set(fragment.index, call);
    if (isText(call.id)) this.#byId.set(call.id, call);
  }

  #callFor(fragment: JsonObject): JsonObject {
    const named = this.#byId.get(fragment.id);
    const placed = fragment.index == null ? (named ?? this.calls.at(-1)) : this.#byIndex.get(fragment.index);
    const current = placed && named && placed.id !== named.id ? named : placed;
    if (current && !opensAnother(current, fragment)) return current;
    const call = {};
    this.calls.push(call);
    return call;
  }
}
