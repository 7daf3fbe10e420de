// The live list of holds. Its view is in the address, so that Back and a reload keep it.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { pathOf } from "../../../api/client.ts";
import type { HoldCount } from "../../../approvals/search.ts";
import type { Hold } from "../../../approvals/view.ts";
import { hasRole } from "../../../identity/caller.ts";
import { addressOf, useShortcuts } from "../browser.ts";
import { Empty, Problem } from "../parts/notices.tsx";
import { keptIn, useScroll } from "../place.ts";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Choice } from "./row.tsx";
import { choicesOf, MAX_ROWS, mergeRows, PAGE_SIZE, type Rows, readPage, staleRows } from "./rows.ts";
import { STANDING } from "./standing.tsx";

const VIEWS = {
  mine: { label: "For me", filter: { mine: true }, order: "oldest", empty: "Nothing needs your vote" },
  pending: { label: "Pending", filter: { needs_votes: true }, order: "oldest", empty: "No call is pending" },
  all: { label: "All", filter: {}, order: "newest", empty: "No call has been held" },
} as const;
type View = keyof typeof VIEWS;

interface Place {
  view: View;
  tool: string;
  cursor: string;
}

interface Listing extends Rows {
  total: HoldCount | undefined;
}

function useRows(session: ConsoleSession, place: Place) {
  const { client, live } = session;
  const { filter, order } = VIEWS[place.view];
  const kept = keptIn(session, "queue", { turn: 0, limit: PAGE_SIZE, reading: {}, scroll: {} });
  const [, redraw] = useState(0);
  const subject = JSON.stringify([place, kept.turn]);
  const reading = useReading<Listing>(subject, {
    live,
    kept: kept.reading,
    async read(earlier, changed) {
      const { tool, cursor } = place;
      if (!earlier) kept.limit = PAGE_SIZE;
      const [page, total] = await Promise.all([
        readPage(client, { ...filter, order, tool, cursor, limit: kept.limit }, earlier?.listed ?? []),
        order === "oldest" ? client.get<HoldCount>("/v1/approvals/count", { ...filter, tool }) : undefined,
      ]);
      const reread = staleRows(earlier, page, changed).map((hold) =>
        client.get<Hold>(pathOf("approvals", hold.id)).catch(() => hold),
      );
      return { ...mergeRows(order, earlier, page, await Promise.all(reread)), total };
    },
  });
  return {
    ...reading,
    subject,
    scroll: kept.scroll,
    /** Lays the rows out afresh. */
    refresh: () => redraw(++kept.turn),
    lengthen() {
      kept.limit = Math.min(MAX_ROWS, (reading.value?.listed.length ?? 0) + PAGE_SIZE);
      live.announce();
    },
  };
}

function useTitle(count: string): void {
  useEffect(() => {
    document.title = count ? `(${count}) Countersign` : "Countersign";
    return () => {
      document.title = "Countersign";
    };
  }, [count]);
}

interface Props {
  session: ConsoleSession;
  selected: string | undefined;
  query: URLSearchParams;
}

export function Queue({ session, selected, query }: Props): VNode {
  const views = (Object.keys(VIEWS) as View[]).slice(hasRole(session.self, "approver") ? 0 : 1);
  const view = views.find((name) => name === query.get("view")) ?? (views[0] as View);
  const place = { view, tool: query.get("tool") ?? "", cursor: query.get("cursor") ?? "" };
  const { value: rows, error, subject, scroll, refresh, lengthen } = useRows(session, place);
  const go = (to: Partial<Place>): void => {
    const address = addressOf("holds", selected, { ...place, cursor: "", ...to });
    if (JSON.stringify({ ...place, cursor: "", ...to }) === JSON.stringify(place)) refresh();
    else location.hash = address;
  };
  const list = useScroll<HTMLDivElement>(scroll, subject, rows !== undefined && selected === undefined);

  const holds = rows?.holds ?? [];
  const isQueue = VIEWS[view].order === "oldest";
  const step = (by: number): void => {
    const at = holds.findIndex(({ id }) => id === selected) + by;
    const next = holds[at];
    if (next) location.hash = addressOf("holds", next.id, query);
    if (isQueue && rows?.next && at >= holds.length - PAGE_SIZE / 5) lengthen();
  };
  useShortcuts({ j: () => step(1), k: () => step(-1), r: () => go({}) });

  const count = rows?.total?.count ? `${rows.total.count.toLocaleString()}${rows.total.exact ? "" : "+"}` : "";
  useTitle(count);
  return (
    <section class="queue" aria-label="Queue">
      <header>
        <div class="tabs">
          {views.map((name) => (
            <button key={name} type="button" aria-pressed={name === view} onClick={() => go({ view: name })}>
              {VIEWS[name].label} {name === view && count && <span class="count">{count}</span>}
            </button>
          ))}
        </div>
        <input
          key={place.tool}
          type="search"
          aria-label="Tool name"
          placeholder="Exact tool name"
          autocapitalize="none"
          defaultValue={place.tool}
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
      <div class="rows" ref={list}>
        <ul>
          {choicesOf(holds).map((calls) => (
            <Choice
              key={calls[0]?.id}
              calls={calls}
              selected={selected}
              reader={session.self.principal}
              query={query}
            />
          ))}
        </ul>
        {rows?.next && !(isQueue && holds.length >= MAX_ROWS) && (
          <button type="button" class="quiet more" onClick={isQueue ? lengthen : () => go({ cursor: rows.next ?? "" })}>
            {isQueue ? "Newer holds" : "Older holds"}
          </button>
        )}
        {rows?.holds.length === 0 && (
          <Empty title={place.tool || place.cursor ? "No hold matches" : VIEWS[view].empty}>
            New calls appear here as they are held.
          </Empty>
        )}
        <Problem error={error} />
      </div>
      <button
        type="button"
        class="quiet to-standing"
        onClick={() => location.assign(addressOf("holds", STANDING, query))}
      >
        Standing approvals
      </button>
    </section>
  );
}
