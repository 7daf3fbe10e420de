// A call's arguments: laid out to be read, or as the exact text.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { labelOf, type OutlineRow, outline } from "../../../base/json/outline.ts";
import { Text } from "./text.tsx";

function Row({ row }: { row: OutlineRow }): VNode {
  return (
    <div style={{ "--depth": row.depth }}>
      <dt>
        <Text of={labelOf(row)} /> {row.repeated && <span class="badge block">repeated key</span>}
      </dt>
      <dd class={row.kind}>{row.kind !== "group" && <Text of={row.text} lines />}</dd>
    </div>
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

export function Arguments({ title = "Arguments", text }: { title?: string; text: string }): VNode {
  const [exact, setExact] = useState(false);
  // Memoised as a whole, since it may be a megabyte and the page redraws often.
  const [laidOut, asWritten] = useMemo(() => {
    const rows = outline(text);
    return [
      rows?.length ? (
        <dl class="outline">
          {rows.map((row, at) => (
            <Row key={at} row={row} />
          ))}
        </dl>
      ) : undefined,
      <pre key="exact">
        <Text of={text} lines />
      </pre>,
    ];
  }, [text]);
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
