// Reads one word of a shell command: its text without quotes, and whether the shell will make something else of it.

import type { HereDoc, Word, WordPart } from "unbash";

export interface ShellWord {
  text: string;
  /** Whether the shell expands it to file names. */
  glob: boolean;
  /** False when only the running shell knows its value, or when shells would disagree on it. */
  known: boolean;
}

export const plainWord = (text: string): ShellWord => ({ text, glob: false, known: true });

/** The escapes of `$'…'` that cannot move its closing quote in a shell that lacks this syntax, or cut it short. */
const SIMPLE_ANSI_C = /^\$'(?:[^\\']|\\[ntr\\])*'$/;
/** The home folder, also after `NAME=`, and zsh's `=program`. */
const EXPANDED_START = /^(?:~|=\w|\w+=(?:[^"'\\]*:)?~)/;
/** A list or sequence, whether or not the parser took it for one. */
const BRACES = /^[^{]*\{.*(?:,|\.\.).*\}/s;
/** A glob such as `.?`, which older shells expand to `..`. */
const MAY_MATCH_PARENT = /(?:^|\/)(?:\.|\[[^/]*\])\**(?:[.?*]|\[[^/]*\])\**(?:\/|$)/;
/** zsh lets `**` stand for no folder at all, so that `..` after it climbs higher than it seems to. */
const PARENT_OF_MATCH = /\*\*.*\/\.\.(?:\/|$)/s;
/** The patterns above are slow on long text. No path is this long. */
const MAX_PATTERN_LENGTH = 1024;

/** The text that no quote or backslash protects. */
const bare = (text: string): string => text.replaceAll("\\\n", "").replace(/\\./gs, "_");

function isKnown(part: WordPart, quoted: boolean): boolean {
  switch (part.type) {
    case "Literal":
      // zsh expands more than bash does, such as `$=name`.
      return !(quoted ? /\$[=~^+]\w|`/ : /\$.|`/s).test(bare(part.text));
    case "SingleQuoted":
      return true;
    case "AnsiCQuoted":
      return SIMPLE_ANSI_C.test(part.text);
    case "DoubleQuoted":
      return part.parts.every((inner) => isKnown(inner, true));
    case "Glob":
      return (part.parts ?? []).every((inner) => inner.type === "Literal" && isKnown(inner, false));
    default:
      return false;
  }
}

export function readWord({ text: written, value: text, parts, pos, end }: Word): ShellWord {
  const all = parts ?? [{ type: "Literal", text: written, value: text, pos, end }];
  const unquoted = all
    .map((part) => (part.type === "Literal" || part.type === "Glob" ? bare(part.text) : "_"))
    .join("");
  if (unquoted.length > MAX_PATTERN_LENGTH) return { text, glob: false, known: false };
  const glob = /[*?]|\[.*\]/s.test(unquoted);
  const expands =
    EXPANDED_START.test(unquoted) ||
    BRACES.test(unquoted) ||
    (glob && (text.length > MAX_PATTERN_LENGTH || MAY_MATCH_PARENT.test(text) || PARENT_OF_MATCH.test(text)));
  return { text, glob, known: !expands && all.every((part) => isKnown(part, false)) };
}

export function readHereDocument({ operator, delimiter, body }: HereDoc): ShellWord {
  const text = operator === "<<-" ? body.text.replace(/^\t+/gm, "") : body.text;
  if (delimiter?.quoted) return plainWord(text);
  // Shells disagree on whether a line that is continued with a backslash can be the delimiter.
  const known = !text.includes("\\\n") && (body.parts ?? []).every((part) => isKnown(part, true));
  return { text: text.replace(/\\([$`\\])/g, "$1"), glob: false, known };
}
