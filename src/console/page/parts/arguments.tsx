// A call's arguments: laid out to be read, or as the exact text.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { labelOf, type OutlineRow, outline } from "../../../base/json/outline.ts";
import { Code, Diff } from "./code.tsx";
import { isUnasked, OriginNote, type ValueOrigin } from "./origins.tsx";
import { useMasked } from "./secrets.tsx";
import { Text } from "./text.tsx";

const CODE_KEY = /^(?:command|cmd|script|code|sql|patch|diff)$/i;
const SQL =
  /^\s*(?:select\s.+\sfrom|insert\s+into|update\s.+\sset|delete\s+from|(?:create|alter|drop|truncate)\s+table)\s/i;
/** As in `old_string`, `oldText` and `old_str`. */
const OLD_KEY = /^old(?=_?(?:str|string|text|content)$)/i;
const MAX_NOTES = 20;

const isCode = ({ label, text }: OutlineRow): boolean =>
  text.includes("\n") || CODE_KEY.test(String(label)) || SQL.test(text.slice(0, 1000));

/** By the row of each edit's new text, the row of the text that it replaces. */
function editsIn(rows: OutlineRow[]): Map<OutlineRow, OutlineRow> {
  const edits = new Map<OutlineRow, OutlineRow>();
  const isText = (row: OutlineRow | undefined): row is OutlineRow => row?.kind === "string" && !row.repeated;
  for (const [at, old] of rows.entries()) {
    if (!isText(old) || !OLD_KEY.test(String(old.label))) continue;
    const label = String(old.label).replace(OLD_KEY, "new");
    const pair = [rows[at + 1], rows[at - 1]].find((row) => row?.label === label && row.depth === old.depth);
    if (isText(pair)) edits.set(pair, old);
  }
  return edits;
}

/** Those of the text itself, and of the links and addresses in it. */
function Origins({
  text,
  origins,
  parts,
}: {
  text: string;
  origins: ValueOrigin[];
  parts: ValueOrigin[];
}): VNode | null {
  const shown = useMasked(text);
  // That the model wrote a text of several lines is no news.
  const own = origins.find(({ value, sources }) => value === text && (sources.length > 0 || !text.includes("\n")));
  const inside = parts.filter(({ value }) => text.includes(value));
  // A link is traced with and without its scheme, and one note is enough where they agree.
  const isSaid = ({ value, sources }: ValueOrigin): boolean =>
    [own, ...inside].some((other) => other?.value.endsWith(`//${value}`) && other.sources.length === sources.length);
  const notes = inside.filter((origin) => !isSaid(origin)).sort((a, b) => Number(isUnasked(b)) - Number(isUnasked(a)));
  if (!own && notes.length === 0) return null;
  return (
    <div class="origins">
      {own && <OriginNote origin={own} />}
      {notes.slice(0, MAX_NOTES).map((origin) => (
        <OriginNote
          key={origin.value}
          origin={origin}
          part={shown.slice(text.indexOf(origin.value)).slice(0, origin.value.length)}
        />
      ))}
      {notes.length > MAX_NOTES && <p class="origin muted">And {notes.length - MAX_NOTES} more links and addresses</p>}
    </div>
  );
}

function Value({ row, old }: { row: OutlineRow; old: OutlineRow | undefined }): VNode {
  const text = useMasked(row.text, String(row.label));
  if (old) return <Diff before={old.text} after={row.text} />;
  if (row.kind === "string" && isCode(row)) return <Code text={text} />;
  return <span class={row.kind}>{row.kind !== "group" && <Text of={text} lines />}</span>;
}

function Outline({ rows, origins }: { rows: OutlineRow[]; origins: ValueOrigin[] }): VNode {
  const edits = editsIn(rows);
  const replaced = new Set(edits.values());
  const parts = origins.filter(({ value }) => value.length < 2000 && /[.:]\P{N}|\d\.\d+\.\d/u.test(value));
  return (
    <dl class="outline">
      {rows
        .filter((row) => !replaced.has(row))
        .map((row, at) => {
          const old = edits.get(row);
          return (
            <div key={at} style={{ "--depth": row.depth }}>
              <dt>
                <Text of={old ? `${labelOf(old)} → ${labelOf(row)}` : labelOf(row)} />{" "}
                {row.repeated && <span class="badge block">repeated key</span>}
              </dt>
              <dd>
                <Value row={row} old={old} />
                {origins.length > 0 && (
                  <Origins text={row.text} origins={origins} parts={parts.filter(({ value }) => value !== row.text)} />
                )}
              </dd>
            </div>
          );
        })}
    </dl>
  );
}

/** One line for a list: the first values, without the punctuation of JSON. */
export function Preview({ text }: { text: string }): VNode {
  const line = useMemo(() => {
    const rows = text.length > 10_000 ? undefined : outline(text)?.filter(({ kind }) => kind !== "group");
    return (
      rows?.map((row) => (typeof row.label === "number" ? row.text : `${labelOf(row)}: ${row.text}`)).join(" · ") ||
      text
    );
  }, [text]);
  return <Text of={line} max={160} />;
}

interface Props {
  title?: string;
  text: string;
  origins?: ValueOrigin[] | undefined;
}

export function Arguments({ title = "Arguments", text, origins }: Props): VNode {
  const [exact, setExact] = useState(false);
  // Memoised as a whole, since it may be a megabyte and the page redraws often.
  const [laidOut, asWritten] = useMemo(() => {
    const rows = outline(text);
    const traced = origins ?? [];
    return [
      rows?.length ? <Outline rows={rows} origins={traced} /> : undefined,
      <>
        <Code text={text} />
        {!rows && <Origins text={text} origins={traced} parts={traced.filter(({ value }) => value !== text)} />}
      </>,
    ];
  }, [text, origins]);
  return (
    <section class="card arguments">
      <header>
        <h2>{title}</h2>
        {laidOut && (
          <button type="button" class="quiet" aria-pressed={exact} onClick={() => setExact(!exact)}>
            Exact text
          </button>
        )}
      </header>
      {exact ? asWritten : (laidOut ?? asWritten)}
    </section>
  );
}
