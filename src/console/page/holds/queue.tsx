// The live list of holds.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { pathOf } from "../../../api/client.ts";
import type { Hold } from "../../../approvals/view.ts";
import { hasRole } from "../../../identity/caller.ts";
import { useShortcuts } from "../browser.ts";
import { Empty, Problem } from "../parts/notices.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Choice } from "./row.tsx";
import { choicesOf, mergeRows, PAGE_SIZE, type Rows, readPage, staleRows } from "./rows.ts";

const VIEWS = {
  "For me": { query: { mine: true }, order: "queue", empty: "Nothing needs your vote" },
  Pending: { query: { status: "pending" }, order: "queue", empty: "No call is pending" },
  All: { query: {}, order: "history", empty: "No call has been held" },
} as const;
type View = keyof typeof VIEWS;

interface Place {
  view: View;
  tool: string;
  cursor?: string;
  /** Changes to lay the rows out afresh. */
  turn: number;
}

function useRows({ client, live }: ConsoleSession, place: Place) {
  const { query, order } = VIEWS[place.view];
  return useReading<Rows>(JSON.stringify(place), {
    live,
    async read(earlier, changed) {
      const { tool, cursor } = place;
      const page = await readPage(client, { ...query, tool, cursor, limit: PAGE_SIZE }, earlier?.listed ?? []);
      const reread = staleRows(earlier, page, changed).map((hold) =>
        client.get<Hold>(pathOf("approvals", hold.id)).catch(() => hold),
      );
      return mergeRows(order, earlier, page, await Promise.all(reread));
    },
  });
}

export function Queue({ session, selected }: { session: ConsoleSession; selected: string | undefined }): VNode {
  const views = (Object.keys(VIEWS) as View[]).slice(hasRole(session.self, "approver") ? 0 : 1);
  const [place, setPlace] = useState<Place>({ view: views[0] as View, tool: "", turn: 0 });
  const go = (to: Partial<Place>): void =>
    setPlace({ view: place.view, tool: place.tool, turn: place.turn + 1, ...to });
  const { value: rows, error } = useRows(session, place);
  const holds = rows?.holds ?? [];

  const step = (by: number): void => {
    const next = holds[holds.findIndex(({ id }) => id === selected) + by];
    if (next) location.hash = `#/holds/${next.id}`;
  };
  useShortcuts({ j: () => step(1), k: () => step(-1), r: () => go({}) });

  const waiting = place.view === "All" ? 0 : (rows?.listed.length ?? 0);
  const count = `${waiting}${waiting === PAGE_SIZE ? "+" : ""}`;
  useEffect(() => {
    document.title = waiting > 0 ? `(${count}) Countersign` : "Countersign";
    return () => {
      document.title = "Countersign";
    };
  }, [count]);

  const older = rows?.older && (
    <button type="button" class="quiet more" onClick={() => go({ cursor: rows.older as string })}>
      Older holds
    </button>
  );
  const isQueue = VIEWS[place.view].order === "queue";
  return (
    <section class="queue" aria-label="Queue">
      <header>
        <div class="tabs">
          {views.map((view) => (
            <button key={view} type="button" aria-pressed={view === place.view} onClick={() => go({ view })}>
              {view} {view === place.view && waiting > 0 && <span class="count">{count}</span>}
            </button>
          ))}
        </div>
        <input
          type="search"
          aria-label="Tool name"
          placeholder="Exact tool name"
          autocapitalize="none"
          onChange={({ currentTarget: { value } }) => value.trim() !== place.tool && go({ tool: value.trim() })}
        />
        <button type="button" class={rows?.unseen ? "primary" : ""} onClick={() => go({})}>
          {rows?.unseen
            ? `${rows.unseen}${rows.unseen === PAGE_SIZE ? "+" : ""} new`
            : place.cursor
              ? "Newest"
              : "Refresh"}
        </button>
      </header>
      <div class="rows">
        {isQueue && older}
        <ul>
          {choicesOf(holds).map((calls) => (
            <Choice key={calls[0]?.id} calls={calls} selected={selected} reader={session.self.principal} />
          ))}
        </ul>
        {!isQueue && older}
        {rows?.holds.length === 0 && (
          <Empty title={place.tool || place.cursor ? "No hold matches" : VIEWS[place.view].empty}>
            New calls appear here as they are held.
          </Empty>
        )}
        <Problem error={error} />
      </div>
    </section>
  );
}
