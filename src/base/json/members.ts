// Edits an object's text, which is much quicker than printing all of it again.

import { type JsonObject, writeJson } from "./value.ts";

/** Adds members to the text of an object that has none of these. If it has none at all, it must be `{}`. */
export function withFields(text: string, fields: JsonObject): string {
  const added = writeJson(fields);
  if (text === "{}") return added;
  return added === "{}" ? text : `${text.slice(0, text.lastIndexOf("}"))},${added.slice(1)}`;
}
