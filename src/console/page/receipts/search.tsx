// An auditor's search of receipts.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Receipt } from "../../../receipts/receipt.ts";
import type { VerdictCounts } from "../../../receipts/search.ts";
import type { Page } from "../../../store/page.ts";
import { addressOf, readAddress } from "../browser.ts";
import { readClocks } from "../clock.ts";
import { Preview } from "../parts/arguments.tsx";
import { Badge, Empty, momentOf, Problem } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { keptIn, useScroll } from "../place.ts";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Chart } from "./chart.tsx";
import { FILTERS, Filters } from "./filters.tsx";
import { bucketsOf, periodOf, pinned } from "./periods.ts";

function Results({ receipts }: { receipts: Receipt[] }): VNode {
  if (receipts.length === 0) return <Empty title="No receipt matches">Names must match exactly.</Empty>;
  return (
    <ul class="card results" aria-label="Receipts">
      {receipts.map((receipt) => (
        <li key={receipt.id}>
          <a href={`#/receipts/${receipt.id}`}>
            <Badge of={receipt.verdict} />
            <Badge of={receipt.outcome} />
            <strong>
              <Text of={receipt.tool} />
            </strong>
            <span class="preview">
              <Preview text={receipt.erased ? "erased" : (receipt.arguments ?? "")} />
            </span>
            <span class="muted wide">
              <Text of={receipt.principal} />
            </span>
            <time class="muted small">{momentOf(receipt.created_at)}</time>
          </a>
        </li>
      ))}
    </ul>
  );
}

interface Found {
  counts: VerdictCounts;
  page: Page<Receipt>;
}

const isoOf = (time: number): string => new Date(time).toISOString();

export function Search({ session, query }: { session: ConsoleSession; query: URLSearchParams }): VNode {
  const { client } = session;
  const subject = String(query);
  const isPinned = Boolean(query.get("from") && query.get("to"));
  const period = periodOf(query);
  const buckets = period ? bucketsOf(period) : [];
  const kept = keptIn(session, "search", { reading: {}, scroll: {} });

  const { value: found, error } = useReading<Found | undefined>(subject, {
    kept: kept.reading,
    async read() {
      if (!isPinned) {
        // With both ends in the address, whoever is sent it sees the same receipts.
        const { gateway } = await readClocks(client);
        // The reader may have moved on, even before this began.
        const now = readAddress(location.hash);
        if (["", "receipts"].includes(now.section) && !now.id && String(now.query) === subject)
          location.replace(addressOf("receipts", undefined, pinned(query, Date.parse(gateway))));
        return undefined;
      }
      if (!period) throw new Error("From and To must be times, with From the earlier.");
      const filter = Object.fromEntries(FILTERS.map((name) => [name, query.get(name)]));
      const matching = { ...filter, since: isoOf(period.from), until: isoOf(period.to) };
      const [counts, page] = await Promise.all([
        client.get<VerdictCounts>("/v1/receipts/counts", {
          ...matching,
          bucket_starts: buckets.map(({ from }) => isoOf(from)).join(),
        }),
        client.get<Page<Receipt>>("/v1/receipts", { ...matching, cursor: query.get("cursor") }),
      ]);
      return { counts, page };
    },
  });
  const [older, sessionId] = [found?.page.next_cursor, query.get("session_id")];
  const form = useMemo(() => <Filters query={query} period={period} />, [subject]);
  return (
    <main class="page" ref={useScroll(kept.scroll, subject, found !== undefined)}>
      <h1>Receipts</h1>
      {form}
      <Problem error={error} />
      {sessionId && <a href={addressOf("session", undefined, { id: sessionId })}>Read this session as a timeline</a>}
      {period && <Chart buckets={buckets} counts={found?.counts} query={query} />}
      {found && <Results receipts={found.page.items} />}
      {older && (
        <a class="more" href={addressOf("receipts", undefined, { ...Object.fromEntries(query), cursor: older })}>
          Older receipts
        </a>
      )}
    </main>
  );
}
