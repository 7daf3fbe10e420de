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

const pastLimit = (what: string): CountersignError =>
  new CountersignError("limit_exceeded", `The other calls and their results have ${what}.`);

/** Depth is found by counting brackets, which other texts have too: each colour in a log opens one. */
function mayBeJson(text: string, { json_values }: Budget): boolean {
  try {
    readJson(text, Number.POSITIVE_INFINITY, json_values);
    return true;
  } catch (error) {
    return !(error instanceof SyntaxError);
  }
}

/** Throws past either limit, since rules that expect a value might pass over its text. */
export function parsedOrText(text: string, budget: Budget): unknown {
  if (!OPENS_JSON.test(text)) return text;
  try {
    const { value, values } = readJson(text, budget.json_depth, budget.json_values);
    budget.json_values -= values;
    return value;
  } catch (error) {
    if (error instanceof TooManyValues) throw pastLimit("too many values (limits.json_values)");
    if (error instanceof RangeError && mayBeJson(text, budget)) throw pastLimit("too many levels (limits.json_depth)");
    return text;
  }
}
