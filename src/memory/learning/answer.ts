// Finds the list of facts in a model's answer, which may come in a fence, in prose or after the model's thoughts.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, Nullable, shapeReader } from "../../base/json/shape.ts";
import { isObject } from "../../base/json/value.ts";

export const Fact = Closed({
  content: Type.String(),
  profile_key: Nullable(Type.String()),
  replaces: Type.Array(Type.String()),
});
export type Fact = Static<typeof Fact>;

/** Looser than what is asked for, since not every server enforces the schema. */
const ExtractedFacts = Type.Array(Type.Object({ ...Type.Partial(Fact).properties, content: Fact.properties.content }));
export type ExtractedFacts = Static<typeof ExtractedFacts>;
const lists = shapeReader(ExtractedFacts);

const MAX_WRAPPERS = 3;
/** Each start that leads nowhere may cost a reading of the rest. */
const MAX_FALSE_STARTS = 50;
const MAX_SEARCHED = 200_000;

/** A tag that opens or closes a model's thoughts, or the start of an object or of a list of them. */
const LANDMARK = /[<[◁](?<closes>\/?)(?:think(?:ing)?|thoughts?|reasoning)[>\]▷]|(?<json>\{\s*"|\[\s*\{)/gi;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The value may be the list, the object that was asked for, or either in a string or under one more key. */
function listIn(value: unknown, wrappers = 0): ExtractedFacts | undefined {
  const list = lists.check(isObject(value) ? value.facts : value);
  if (list.ok) return list.value;
  if (wrappers === MAX_WRAPPERS) return undefined;
  if (typeof value === "string") return listIn(parsed(value), wrappers + 1);
  const members = isObject(value) || Array.isArray(value) ? Object.values(value) : [];
  return members.length === 1 ? listIn(members[0], wrappers + 1) : undefined;
}

/** The text from the bracket at `start` to the one that closes it, or none. */
function bracketed(text: string, start: number): string {
  let depth = 0;
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') quoted = !quoted;
    else if (quoted) at += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) return text.slice(start, at + 1);
  }
  return "";
}

interface Found {
  list: ExtractedFacts;
  opensLine: boolean;
}

/** The lists that follow the model's thoughts. A chat template may have opened those, so only their end need show. */
function listsIn(text: string): Found[] {
  const landmarks = new RegExp(LANDMARK);
  let found: Found[] = [];
  let thinking = false;
  let falseStarts = 0;
  for (let mark = landmarks.exec(text); mark; mark = landmarks.exec(text)) {
    if (!mark.groups?.json) {
      thinking = !mark.groups?.closes;
      if (!thinking) found = [];
    } else if (!thinking) {
      const json = bracketed(text, mark.index);
      const value = parsed(json);
      if (value !== undefined) landmarks.lastIndex = mark.index + json.length;
      else if (++falseStarts > MAX_FALSE_STARTS) return [];
      const list = listIn(value);
      if (list)
        found.push({
          list,
          opensLine: /(?:^|\n|```\w*)[ \t]*$/.test(text.slice(Math.max(0, mark.index - 20), mark.index)),
        });
    }
  }
  return found;
}

/** Undefined when there is no list, or no telling which of several is the answer. */
export function factsIn(text: string, cutOff: boolean): ExtractedFacts | undefined {
  const whole = listIn(parsed(text));
  // A list in an unfinished answer may be a draft.
  if (whole || cutOff) return whole;
  const found = listsIn(text.slice(-MAX_SEARCHED));
  // Beside a list that is set apart, one within a sentence is an example.
  const apart = found.filter(({ opensLine }) => opensLine);
  const candidates = (apart.length > 0 ? apart : found).map(({ list }) => list);
  return new Set(candidates.map((list) => JSON.stringify(list))).size === 1 ? candidates[0] : undefined;
}
