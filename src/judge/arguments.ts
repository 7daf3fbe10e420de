// Reads a call's argument text, and lists what is ambiguous in it. Nothing is repaired.

import { type JsonDocument, readJson } from "../base/json/read.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Doubt } from "./doubts.ts";

export interface ReadArguments {
  /** Undefined when the text is not one JSON object, so that no rule can run. */
  value: JsonObject | undefined;
  doubts: Doubt[];
}

const ESCAPED_SURROGATE = /\\ud[89a-f]/i;

const invalid = (message: string): Doubt => ({ code: "arguments_invalid", message });
const unreadable = (message: string): ReadArguments => ({ value: undefined, doubts: [invalid(message)] });

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  return Object.entries(value).every(([key, member]) => key.isWellFormed() && isWellFormed(member));
}

export function readArguments(text: string, limits: Pick<Limits, "argument_bytes" | "json_depth">): ReadArguments {
  if (Buffer.byteLength(text) > limits.argument_bytes) {
    return unreadable(`the arguments are larger than ${limits.argument_bytes} bytes (limits.argument_bytes)`);
  }
  let document: JsonDocument;
  try {
    document = readJson(text, limits.json_depth);
  } catch (error) {
    return unreadable(error instanceof RangeError ? error.message : "the arguments are not one JSON value");
  }
  const { value, duplicates, inexact } = document;
  if (!isObject(value)) return unreadable("the arguments must be a JSON object");

  const doubts: Doubt[] = [];
  if (duplicates.length > 0) doubts.push(invalid(`a key is repeated: ${duplicates.join(", ")}`));
  if (!text.isWellFormed() || (ESCAPED_SURROGATE.test(text) && !isWellFormed(value))) {
    doubts.push(invalid("the arguments hold a lone surrogate"));
  }
  if (inexact.length > 0) {
    doubts.push({ code: "number_inexact", message: `parsing would change the number at ${inexact.join(", ")}` });
  }
  return { value, doubts };
}
