// Scripts, SQL and changes to files. Each line has a number or a sign, so a wrapped line cannot pass for a new one.

import { diffLines } from "diff";
import type { VNode } from "preact";
import { useMasked } from "./secrets.tsx";
import { Text } from "./text.tsx";

interface Line {
  text: string;
  change?: "added" | "removed" | "header" | undefined;
}

/** Past this many, an element for each would make the page slow. */
const MAX_LINES = 5000;
const MAX_EDITS = 1000;
const PATCH = /^\s*(?:\*\*\* Begin Patch|diff --git |--- .*\r?\n\+\+\+ |@@ )/;
const SIGNS = { added: "+", removed: "−", header: "" };

const linesOf = (text: string): string[] => text.split(/(?<=\n)/);

function changeIn(line: string): Line["change"] {
  if (/^(?:\*\*\* |@@|diff --git )/.test(line)) return "header";
  return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : undefined;
}

function Listing({ lines, gutter }: { lines: Line[]; gutter(line: Line, at: number): string | number }): VNode {
  if (lines.length > MAX_LINES) {
    const text = lines.map((line, at) => `${gutter(line, at)}\t${line.text.replace(/\n?$/, "\n")}`).join("");
    return (
      <pre class="code">
        <Text of={text} lines />
      </pre>
    );
  }
  return (
    <pre class="code" style={{ "--digits": String(lines.length).length }}>
      {lines.map((line, at) => (
        <span key={at} class={`line ${line.change ?? ""}`} data-gutter={gutter(line, at)}>
          <Text of={line.text} lines />
        </span>
      ))}
    </pre>
  );
}

export function Code({ text }: { text: string }): VNode {
  const isPatch = PATCH.test(text);
  const lines = linesOf(useMasked(text)).map((line) => ({ text: line, change: isPatch ? changeIn(line) : undefined }));
  return <Listing lines={lines} gutter={(_, at) => at + 1} />;
}

/** Every line of both texts is shown. */
export function Diff({ before, after }: { before: string; after: string }): VNode {
  const parts = diffLines(before, after, { maxEditLength: MAX_EDITS }) ?? [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
  // The true texts are compared, since two secrets look alike once they are masked.
  const [shownBefore, shownAfter] = [useMasked(before), useMasked(after)];
  let [inBefore, inAfter] = [0, 0];
  const lines = parts.flatMap(({ value: { length }, added, removed }) => {
    const shown = removed
      ? shownBefore.slice(inBefore, inBefore + length)
      : shownAfter.slice(inAfter, inAfter + length);
    if (!added) inBefore += length;
    if (!removed) inAfter += length;
    return linesOf(shown).map((text): Line => ({ text, change: added ? "added" : removed ? "removed" : undefined }));
  });
  return <Listing lines={lines} gutter={({ change }) => (change ? SIGNS[change] : "·")} />;
}
