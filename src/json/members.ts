// Edits an object's text, which is much quicker than printing all of it again.

import type { Member } from "./scan.ts";
import { type JsonObject, writeJson } from "./value.ts";

/** The object with only the members that are wanted. `members` are those that `readJson` found in `text`. */
export function onlyMembers(text: string, members: readonly Member[], isWanted: (key: string) => boolean): string {
  const kept: string[] = [];
  for (const [at, [key, start]] of members.entries()) {
    if (!isWanted(key)) continue;
    const next = members[at + 1]?.[1];
    kept.push(text.slice(start, next === undefined ? text.lastIndexOf("}") : text.lastIndexOf(",", next)));
  }
  return `{${kept.join(",")}}`;
}

/** Adds members to the text of an object that has some, and has none of these. */
export function withFields(text: string, fields: JsonObject): string {
  const added = writeJson(fields);
  return added === "{}" ? text : `${text.slice(0, text.lastIndexOf("}"))},${added.slice(1)}`;
}
