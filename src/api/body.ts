// Reads a request body as one unambiguous JSON value.

import { CountersignError, invalidRequest, messageOf } from "../base/errors.ts";
import { type JsonDocument, mayRepeatOutside, readJson } from "../base/json/read.ts";
import type { JsonPath, ObjectVisitor } from "../base/json/scan.ts";
import { withMembers } from "../base/json/spans.ts";
import { pointerTo } from "../base/json/value.ts";
import type { BodySource } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";

export interface ParsedBody {
  value: unknown;
  source: BodySource;
  values: number;
}

export type ParsedJson = Omit<ParsedBody, "source"> & Pick<BodySource, "schemas">;

export const NO_BODY: ParsedBody = {
  value: undefined,
  source: { bytes: Buffer.alloc(0), members: [], schemas: new Map() },
  values: 0,
};

/** A repeated key there is the call's fault, and is judged. Anywhere else, two parsers might read two requests. */
const IN_ARGUMENTS = /^\/tool_calls\/\d+\/(function\/arguments|input)\//;

const SCHEMA_KEYS: ReadonlySet<unknown> = new Set(["parameters", "input_schema"]);

const LONG_BODY = 256 * 1024;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export const withoutBom = (bytes: Buffer): Buffer =>
  bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;

/** Reads a whole body, or the value that one has at the path `under`. */
export function readJsonBytes(bytes: Buffer, limits: Limits, under: JsonPath = []): ParsedJson {
  const schemas = new Map<string, string>();
  let document: JsonDocument;
  try {
    const text = utf8.decode(bytes);
    // A slice would keep the whole text in memory, for as long as the request waits.
    const detached = text.length > LONG_BODY ? structuredClone<string> : String;
    const keepSchema: ObjectVisitor = (inner, start, end) => {
      if ((under[0] ?? inner[0]) !== "tools" || !SCHEMA_KEYS.has(inner.at(-1))) return;
      const path = [...under, ...inner];
      if (path.length <= 4 && typeof path[1] === "number" && path[1] < limits.tools)
        schemas.set(pointerTo(...path), detached(text.slice(start, end)));
    };
    document = readJson(text, limits.json_depth - under.length, limits.json_values, keepSchema);
  } catch (error) {
    if (error instanceof RangeError) throw new CountersignError("limit_exceeded", `${error.message}.`);
    throw new CountersignError("invalid_json", `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  const duplicates = document.duplicates.map((pointer) => pointerTo(...under) + pointer);
  if (mayRepeatOutside(IN_ARGUMENTS, duplicates)) {
    const issues = duplicates.map((pointer) => ({ pointer, message: "is given twice; keep one" }));
    throw invalidRequest(issues, "invalid_json");
  }
  return { value: document.value, values: document.values, schemas };
}

export function readBody(received: Buffer, limits: Limits): ParsedBody {
  const bytes = withoutBom(received);
  if (bytes.length === 0) return NO_BODY;
  const { value, values, schemas } = readJsonBytes(bytes, limits);
  return { value, values, source: { ...withMembers(bytes), schemas } };
}
