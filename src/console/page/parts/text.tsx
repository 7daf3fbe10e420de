// Text from a model or a user, with its hidden characters marked.

import type { VNode } from "preact";
import { codePointOf, HIDDEN, visibleLines } from "../../../visible.ts";

const AROUND_HIDDEN = new RegExp(`(${HIDDEN.source})`, "u");
/** Past this many, marks are plain text, so that the page stays quick. */
const MAX_MARKS = 500;

/** With `lines`, line breaks are kept; otherwise they are marked too. `max` shortens a preview. */
export function Text({ of, lines, max }: { of: string; lines?: boolean; max?: number }): VNode {
  const text = max !== undefined && of.length > max ? `${of.slice(0, max)}…` : of;
  const pieces = text.split(AROUND_HIDDEN, 2 * MAX_MARKS + 1);
  const rest = text.slice(pieces.reduce((length, piece) => length + piece.length, 0));
  const marked = (piece: string, at: number): VNode | string =>
    at % 2 === 0 || (lines && piece === "\n") ? piece : <mark title="A hidden character">{codePointOf(piece)}</mark>;
  return (
    <span class={lines ? "text lines" : "text"} dir="ltr">
      {pieces.map(marked)}
      {visibleLines(rest)}
    </span>
  );
}
