// Text from a model or a user, with its secrets masked and its misleading characters marked.

import type { ComponentChild, VNode } from "preact";
import { useState } from "preact/hooks";
import { codePointOf, counted } from "../../../base/text.ts";
import { type Oddity, odditiesIn } from "./characters.ts";
import { useMasked } from "./secrets.tsx";

/** Past this many in a passage, marks are plain text, so that the page stays quick. */
const MAX_MARKS = 50;
/** Whole lines, about 4,000 characters of them. The browser lays out only the passages that are in view. */
const PASSAGE = /.{1,4000}[^\n]*\n?/gs;
/** A preview is searched this far past its end, for a secret that begins in it. */
const LONGEST_SECRET = 4000;

function markOf({ character, kind }: Oddity): VNode {
  const code = codePointOf(character);
  if (kind === "hidden") return <mark title="A hidden character">{code}</mark>;
  if (kind === "look-alike") {
    return (
      <mark class="alike" title="It only looks like an ASCII letter or digit" data-code={code}>
        {character}
      </mark>
    );
  }
  return (
    <span class="space" title={code}>
      {character.endsWith("\n") ? " ¶ " : character}
    </span>
  );
}

function marked(text: string, lines: boolean): ComponentChild[] {
  const pieces: ComponentChild[] = [];
  let [plain, done] = ["", 0];
  for (const oddity of odditiesIn(text, lines)) {
    const { at, character, kind } = oddity;
    plain += text.slice(done, at);
    done = at + character.length;
    if (pieces.length < 2 * MAX_MARKS) {
      pieces.push(plain, markOf(oddity));
      plain = "";
    } else plain += kind === "space" ? character : `<${codePointOf(character)}>`;
  }
  return [...pieces, plain + text.slice(done)];
}

/** With `lines`, line breaks are kept. `max` shortens a preview. */
export function Text({ of, lines = false, max }: { of: string; lines?: boolean; max?: number }): VNode {
  const shown = useMasked(max === undefined ? of : of.slice(0, max + LONGEST_SECRET));
  const text = max !== undefined && of.length > max ? `${shown.slice(0, max).replace(/\p{Cs}$/u, "")}…` : shown;
  const passages = (lines && text.match(PASSAGE)) || [];
  const passage = (part: string): VNode => <span class="passage">{marked(part, true)}</span>;
  return (
    <span class={lines ? "text lines" : "text"} dir="ltr">
      {passages.length > 1 ? passages.map(passage) : marked(text, lines)}
    </span>
  );
}

/** Up to four lines or 240 characters, ending between words. */
const START = /^(?:[^\n]{0,60}(?:\s|$)){1,4}/u;
const END_CHARACTERS = 240;

/** A long text shows its start and its end, and a button for what is between. */
export function Excerpt({ of: given }: { of: string }): VNode {
  const of = useMasked(given);
  const [whole, setWhole] = useState(false);
  const start = START.exec(of)?.[0] ?? "";
  const last = of.slice(-END_CHARACTERS).split("\n").slice(-4).join("\n");
  const end = last.replace(/^\S{0,60}\s/, "");
  const between = of.length - start.length - end.length;
  if (whole || between < END_CHARACTERS) return <Text of={of} lines />;
  return (
    <>
      <Text of={start} lines />
      <button type="button" class="quiet between" onClick={() => setWhole(true)}>
        Show {counted(between, "more character")}
      </button>
      <Text of={end} lines />
    </>
  );
}
