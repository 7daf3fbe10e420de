// Text for people. Characters that are invisible, turn the text around or drive a terminal are spelled out.

/** A number with its noun, such as `1,200 receipts`. */
export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Controls, formatting marks, lone surrogates, what draws nothing, and every space but the ordinary one. */
export const HIDDEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]|[^\P{Zs} ]/gu;

export function codePointOf(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
}

/** On one line. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (character) => `<${codePointOf(character)}>`);
}

export function visibleLines(text: string): string {
  return text.split("\n").map(visible).join("\n");
}

/** Keeps about `max` characters, from both ends. */
export function shortened(text: string, max: number): string {
  if (text.length <= max) return text;
  const [start, end] = [text.slice(0, max / 2), text.slice(-max / 2)];
  return `${start}\n[${text.length - max} characters left out]\n${end}`;
}

/** In UTF-8. A character is at most three bytes, so few texts need counting. */
export const isLargerThan = (text: string, bytes: number): boolean =>
  text.length * 3 > bytes && new TextEncoder().encode(text).length > bytes;

/** The source of a regular expression that matches this very text. */
export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
