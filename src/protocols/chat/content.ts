// A message's content, which is a text or a list of parts.

import { isObject } from "../../base/json/value.ts";

export function partsOf(content: unknown): unknown[] {
  if (Array.isArray(content)) return content;
  return [isObject(content) ? content : { type: "text", text: content }];
}

/** The words for the reader, without reasoning. */
export function visibleText(content: unknown): string {
  return partsOf(content)
    .map((part) => (isObject(part) && typeof part.text === "string" ? part.text : ""))
    .join("");
}

/** The content with a last paragraph added, in the form that it had. */
export function withParagraph(content: unknown, paragraph: string): unknown {
  const text = visibleText(content).trim() === "" ? paragraph : `\n\n${paragraph}`;
  if (typeof content === "string") return content.trim() === "" ? text : content + text;
  const hasParts = isObject(content) || (Array.isArray(content) && content.length > 0);
  return hasParts ? [...partsOf(content), { type: "text", text }] : text;
}
