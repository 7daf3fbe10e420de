// Puts one choice's call fragments together, however the provider numbers them.

import { sameJson } from "../../../base/json/canonical.ts";
import { isBlank, isText } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, parseObject } from "../../../base/json/value.ts";
import { type ArgumentSources, argumentText } from "../reply.ts";
import { mergeField } from "./merge.ts";

function functionOf(call: JsonObject): JsonObject {
  return [call.function, call.custom].find(isObject) ?? {};
}

/** What was mended, by the object that has a call's name and arguments. */
export type Notes = Map<unknown, string[]>;

/** Where a fragment was found, and where to note what is done to it. */
export interface FragmentLocation {
  pointer: string;
  sources: ArgumentSources;
  notes: Notes;
}

const PLACEHOLDER = /^\s*(\{\s*\}|null)\s*$/;
const OPENS_OBJECT = /^\s*\{/;

/** Some providers send `{}` or `null` before the arguments, or after them. */
function addArguments(target: JsonObject, piece: string, notes: Notes): void {
  const known = target.arguments;
  if (OPENS_OBJECT.test(piece) && PLACEHOLDER.test(String(known ?? ""))) target.arguments = piece;
  else if (!PLACEHOLDER.test(piece) || !parseObject(known)) {
    mergeField(target, "arguments", piece);
    return;
  }
  notes.set(target, ["a placeholder for the arguments was dropped"]);
}

/** Adds a fragment of `{name, arguments}`. A name may be repeated or arrive in pieces. */
export function addToFunction(
  target: JsonObject,
  piece: JsonObject,
  { pointer, sources, notes }: FragmentLocation,
): void {
  for (const key in piece) {
    const value = piece[key];
    if (key === "arguments" && value != null) addArguments(target, argumentText(value, pointer, sources), notes);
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

/** Whether a fragment names the tool again after whole arguments, where no id says if that is another call. */
function mayOpenAnother(current: JsonObject, fragment: JsonObject): boolean {
  const { name, arguments: piece } = functionOf(fragment);
  const starts = isBlank(piece) || isObject(piece) || OPENS_OBJECT.test(String(piece));
  return !isText(current.id) && isText(name) && starts && parseObject(functionOf(current).arguments) !== undefined;
}

const isPartOf = (part: JsonObject, whole: JsonObject): boolean =>
  Object.keys(part).every((key) => Object.hasOwn(whole, key) && sameJson(part[key], whole[key]));

/** Whether two texts may be one call's arguments, sent again or as they grew. */
function overlap(earlier: unknown, later: unknown): boolean {
  const [a, b] = [parseObject(earlier), parseObject(later)];
  return !a || !b || isPartOf(a, b) || isPartOf(b, a);
}

export class CallAssembly {
  readonly #calls = new Set<JsonObject>();
  #last: JsonObject | undefined;
  readonly #byIndex = new Map<unknown, JsonObject>();
  readonly #byId = new Map<unknown, JsonObject>();
  /** Each call that may be only the end of another, and that other. */
  readonly #unsure = new Map<JsonObject, JsonObject>();

  /** Once the stream has ended. An unsure call stands only with whole arguments that are its own. */
  finish(): JsonObject[] {
    const seen = new Set<unknown>();
    const repeats = [...this.#unsure].filter(([call, other]) => {
      const [known, more] = [functionOf(other).arguments, functionOf(call).arguments];
      return seen.add(known).has(more) || overlap(known, more);
    });
    this.#unsure.clear();
    for (const [call, other] of repeats.reverse()) {
      for (const key in call) mergeField(other, key, call[key]);
      this.#calls.delete(call);
    }
    return [...this.#calls];
  }

  add(fragment: JsonObject, place: FragmentLocation): void {
    const call = this.#callFor(fragment);
    for (const key in fragment) {
      const value = fragment[key];
      if (key === "index" || (key === "id" && isText(call.id))) continue;
      if (key === "function" && isObject(value)) {
        if (!isObject(call.function)) call.function = {};
        addToFunction(call.function as JsonObject, value, { ...place, pointer: `${place.pointer}/function` });
      } else mergeField(call, key, value);
    }
    if (fragment.index != null) this.#byIndex.set(fragment.index, call);
    if (isText(call.id)) this.#byId.set(call.id, call);
  }

  #callFor(fragment: JsonObject): JsonObject {
    const named = this.#byId.get(fragment.id);
    const placed = fragment.index == null ? (named ?? this.#last) : this.#byIndex.get(fragment.index);
    const current = placed && named && placed.id !== named.id ? named : placed;
    const continues = current && !opensAnother(current, fragment);
    if (continues && !mayOpenAnother(current, fragment)) return current;
    const call = {};
    if (continues) this.#unsure.set(call, current);
    this.#calls.add(call);
    this.#last = call;
    return call;
  }
}
