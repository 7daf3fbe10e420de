// Reads a request body as one unambiguous JSON value.

import { CountersignError, invalidRequest, messageOf } from "../base/errors.ts";
import { type JsonDocument, mayRepeatOutside, readJson } from "../base/json/read.ts";
import type { ObjectVisitor } from "../base/json/scan.ts";
import { pointerTo } from "../base/json/value.ts";
import type { BodySource } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";

export interface ParsedBody {
  value: unknown;
  source: BodySource;
  values: number;
}

export const NO_BODY: ParsedBody = {
  value: undefined,
  source: { text: "", members: [], schemas: new Map() },
  values: 0,
};

/** A repeated key there is the call's fault, and is judged. Anywhere else, two parsers might read two requests. */
const IN_ARGUMENTS = /^\/tool_calls\/\d+\/(function\/arguments|input)\//;

const SCHEMA_KEYS: ReadonlySet<unknown> = new Set(["parameters", "input_schema"]);

const utf8 = new TextDecoder("utf-8", { fatal: true });

const notJson = (error: unknown): CountersignError =>
  new CountersignError("invalid_json", `The body is not JSON in UTF-8: ${messageOf(error)}`);

export function decodeBody(bytes: Buffer): string {
  try {
    return utf8.decode(bytes);
  } catch (error) {
    throw notJson(error);
  }
}

export function readBody(text: string, limits: Limits): ParsedBody {
  if (text === "") return NO_BODY;
  let document: JsonDocument;
  const schemas = new Map<string, string>();
  const keepSchema: ObjectVisitor = (path, start, end) => {
    if (path[0] !== "tools" || path.length > 4 || !SCHEMA_KEYS.has(path.at(-1))) return;
    if (typeof path[1] === "number" && path[1] < limits.tools) schemas.set(pointerTo(...path), text.slice(start, end));
  };
  try {
    document = readJson(text, limits.json_depth, limits.json_values, keepSchema);
  } catch (error) {
    if (error instanceof RangeError) throw new CountersignError("limit_exceeded", `${error.message}.`);
    throw notJson(error);
  }
  const { value, values, duplicates, members } = document;
  if (mayRepeatOutside(IN_ARGUMENTS, duplicates)) {
    const issues = duplicates.map((pointer) => ({ pointer, message: "is given twice; keep one" }));
    throw invalidRequest(issues, "invalid_json");
  }
  return { value, source: { text, members, schemas }, values };
}
