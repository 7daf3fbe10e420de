// Text from a model or a user, with its hidden characters marked.

import type { ComponentChildren, VNode } from "preact";
import { codePointOf, HIDDEN, visible, visibleLines } from "../../../base/text.ts";

const AROUND_HIDDEN = new RegExp(`(${HIDDEN.source})`, "u");
const AROUND_HIDDEN_IN_LINES = new RegExp(`(?!\n)(${HIDDEN.source})`, "u");
/** Past this many in a passage, marks are plain text, so that the page stays quick. */
const MAX_MARKS = 50;
/** Whole lines, about 4,000 characters of them. The browser lays out only the passages that are in view. */
const PASSAGE = /.{1,4000}[^\n]*\n?/gs;

function marked(text: string, lines: boolean): ComponentChildren {
  const pieces = text.split(lines ? AROUND_HIDDEN_IN_LINES : AROUND_HIDDEN, 2 * MAX_MARKS + 1);
  const rest = text.slice(pieces.join("").length);
  const mark = (character: string): VNode => <mark title="A hidden character">{codePointOf(character)}</mark>;
  return [pieces.map((piece, at) => (at % 2 === 0 ? piece : mark(piece))), lines ? visibleLines(rest) : visible(rest)];
}

/** With `lines`, line breaks are kept; otherwise they are marked too. `max` shortens a preview. */
export function Text({ of, lines = false, max }: { of: string; lines?: boolean; max?: number }): VNode {
  const text = max !== undefined && of.length > max ? `${of.slice(0, max)}…` : of;
  const passages = (lines && text.match(PASSAGE)) || [];
  const passage = (part: string): VNode => <span class="passage">{marked(part, true)}</span>;
  return (
    <span class={lines ? "text lines" : "text"} dir="ltr">
      {passages.length > 1 ? passages.map(passage) : marked(text, lines)}
    </span>
  );
}
