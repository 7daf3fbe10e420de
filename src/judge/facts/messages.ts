// Reads text and values out of chat messages, in whatever shape a client sent them.

import type { Limits } from "../../config/limits.ts";
import { CountersignError } from "../../errors.ts";
import { readJson, TooManyValues } from "../../json/read.ts";
import { isObject, type JsonObject } from "../../json/value.ts";

/** The text parts of a message's content. Images, files and embedded tool results are not its author's words. */
export function textOf(content: unknown): string {
  return Array.isArray(content)
    ? content.flatMap((part) => partText(part) ?? []).join("\n")
    : (partText(content) ?? "");
}

function partText(part: unknown): string | undefined {
  if (typeof part === "string") return part;
  const isText = isObject(part) && (part.type === "text" || part.type === "input_text");
  return isText && typeof part.text === "string" ? part.text : undefined;
}

export function isResult({ role }: JsonObject): boolean {
  return role === "tool" || role === "function";
}

/** What a tool answered: parsed where it is JSON, otherwise its text. */
export function resultOf({ content = null }: JsonObject, budget: Budget): unknown {
  const parts = Array.isArray(content) ? content : [content];
  return parts.some((part) => partText(part) !== undefined) ? parsedOrText(textOf(content), budget) : content;
}

const OPENS_JSON = /^\s*(?:[[{"\d]|-\d|true|false|null)/;

/** Limits on the JSON inside texts. `json_values` goes down as it is spent. */
export type Budget = Pick<Limits, "json_depth" | "json_values">;

export const budgetOf = ({ json_depth, json_values }: Budget): Budget => ({ json_depth, json_values });

/** Throws past either limit, since rules that expect a value might pass over its text. */
export function parsedOrText(text: string, budget: Budget): unknown {
  if (!OPENS_JSON.test(text)) return text;
  try {
    const { value, values } = readJson(text, budget.json_depth, budget.json_values);
    budget.json_values -= values;
    return value;
  } catch (error) {
    if (!(error instanceof RangeError)) return text;
    const fault =
      error instanceof TooManyValues
        ? "have too many values (limits.json_values)"
        : "are nested too deeply (limits.json_depth)";
    throw new CountersignError("limit_exceeded", `The earlier calls and results ${fault}.`);
  }
}
