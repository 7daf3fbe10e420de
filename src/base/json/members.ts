// Edits an object's text, which is much quicker than printing all of it again.

import type { Member } from "./scan.ts";
import { type JsonObject, writeJson } from "./value.ts";

/** The object with only the members that are wanted. `members` are those that `readJson` found in `text`. */
export function onlyMembers(text: string, members: readonly Member[], isWanted: (key: string) => boolean): string {
  // Added up, since `join` would copy them once more.
  let kept = "";
  for (const [at, [key, start]] of members.entries()) {
    if (!isWanted(key)) continue;
    const next = members[at + 1]?.[1];
    const end = next === undefined ? text.lastIndexOf("}") : text.lastIndexOf(",", next);
    kept += `${kept && ","}${text.slice(start, end)}`;
  }
  return `{${kept}}`;
}

/** Adds members to the text of an object that has none of these. If it has none at all, it must be `{}`. */
export function withFields(text: string, fields: JsonObject): string {
  const added = writeJson(fields);
  if (text === "{}") return added;
  return added === "{}" ? text : `${text.slice(0, text.lastIndexOf("}"))},${added.slice(1)}`;
}
