// Reads text and values out of chat messages, in whatever shape a client sent them.

import { readJson } from "../../json/read.ts";
import { isObject, type JsonObject } from "../../json/value.ts";

/** The text parts of a message's content. Images, files and embedded tool results are not its author's words. */
export function textOf(content: unknown): string {
  return (Array.isArray(content) ? content : [content]).flatMap((part) => partText(part) ?? []).join("\n");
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
export function resultOf({ content = null }: JsonObject, maxDepth: number): unknown {
  const parts = Array.isArray(content) ? content : [content];
  return parts.some((part) => partText(part) !== undefined) ? parsedOrText(textOf(content), maxDepth) : content;
}

const OPENS_JSON = /^\s*(?:[[{"\d]|-\d|true|false|null)/;

export function parsedOrText(text: string, maxDepth: number): unknown {
  if (!OPENS_JSON.test(text)) return text;
  try {
    return readJson(text, maxDepth).value;
  } catch {
    return text;
  }
}
