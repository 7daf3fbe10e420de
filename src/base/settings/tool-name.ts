// A tool's name or glob as a person typed it. One that matches no tool would block nothing, and nobody would know.

import { HIDDEN } from "../text.ts";

/** Says what was probably meant, in words that follow the name. */
export function toolNameFault(name: string): string | undefined {
  if (name.search(HIDDEN) >= 0 || name !== name.trim()) return "has a stray space or an invisible character; remove it";
  if (/['"`\p{Pi}\p{Pf}„]/u.test(name)) return "has quotation marks as part of the name; use plain double quotes";
  if (/[,;|]/.test(name)) return "would be read as one name; give each tool on its own";
  if (/[?^\\+()[\]{}]|\$$|(^|[_-])\.\*/.test(name)) return "is not read as a regular expression; write * for any text";
  return undefined;
}
