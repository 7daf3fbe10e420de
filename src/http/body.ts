// Reads a request body as one unambiguous JSON value.

import type { Limits } from "../config/limits.ts";
import { CountersignError, invalidRequest, messageOf } from "../errors.ts";
import { type JsonDocument, readJson } from "../json/read.ts";
import { MAX_LISTED } from "../json/scan.ts";

export interface Body {
  value: unknown;
  text: string;
  values: number;
}

export const NO_BODY: Body = { value: undefined, text: "", values: 0 };

/** A repeated key there is the call's fault, and is judged. Anywhere else, two parsers might read two requests. */
const IN_ARGUMENTS = /^\/tool_calls\/\d+\/function\/arguments\//;

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function readBody(bytes: Buffer, limits: Limits): Body {
  if (bytes.length === 0) return NO_BODY;
  let text: string;
  let document: JsonDocument;
  try {
    text = utf8.decode(bytes);
    document = readJson(text, limits.json_depth, limits.json_values);
  } catch (error) {
    if (error instanceof RangeError) throw new CountersignError("limit_exceeded", `${error.message}.`);
    throw new CountersignError("invalid_json", `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  const { value, values, duplicates } = document;
  if (duplicates.length >= MAX_LISTED || !duplicates.every((pointer) => IN_ARGUMENTS.test(pointer))) {
    const faults = duplicates.map((pointer) => ({ pointer, message: "is given twice; keep one" }));
    throw invalidRequest(faults, "invalid_json");
  }
  return { value, text, values };
}
