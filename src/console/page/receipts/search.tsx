// An auditor's search of receipts.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Receipt } from "../../../receipts/receipt.ts";
import type { VerdictCounts } from "../../../receipts/search.ts";
import type { Page } from "../../../store/page.ts";
import { Preview } from "../parts/arguments.tsx";
import { Badge, Empty, momentOf, Problem } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Chart } from "./chart.tsx";
import { DEFAULT_PERIOD, Filters } from "./filters.tsx";
import { filled, PERIODS, type Period, startsOf } from "./periods.ts";

function Results({ receipts }: { receipts: Receipt[] }): VNode {
  if (receipts.length === 0) return <Empty title="No receipt matches">Names must match exactly.</Empty>;
  return (
    <ul class="card results" aria-label="Receipts">
      {receipts.map((receipt) => (
        <li key={receipt.id}>
          <a href={`#/receipts/${receipt.id}`}>
            <Badge of={receipt.verdict} />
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

export function Search({ session: { client }, query }: { session: ConsoleSession; query: URLSearchParams }): VNode {
  const [turn, setTurn] = useState(0);
  const { period: name = "", cursor, ...filter } = Object.fromEntries(query);
  const period = PERIODS[Object.hasOwn(PERIODS, name) ? name : DEFAULT_PERIOD] as Period;
  const subject = JSON.stringify([name, filter, turn]);
  const starts = useMemo(() => startsOf(period, Date.now()), [subject]);
  const matching = { ...filter, since: starts[0] };

  const counts = useReading<VerdictCounts>(subject, {
    read: () => client.get("/v1/receipts/counts", { ...matching, bucket_seconds: period.bucket_seconds }),
  });
  const page = useReading<Page<Receipt>>(subject + cursor, {
    read: () => client.get("/v1/receipts", { ...matching, cursor }),
  });
  const older = page.value?.next_cursor;
  const form = useMemo(() => <Filters query={query} onSearch={() => setTurn((turn) => turn + 1)} />, [String(query)]);
  return (
    <main class="page">
      <h1>Receipts</h1>
      {form}
      <Problem error={page.error ?? counts.error} />
      <Chart buckets={filled(starts, counts.value ?? { buckets: [] })} known={counts.value !== undefined} />
      {page.value && <Results receipts={page.value.items} />}
      {older && (
        <a class="more" href={`#/receipts?${new URLSearchParams({ ...Object.fromEntries(query), cursor: older })}`}>
          Older receipts
        </a>
      )}
    </main>
  );
}
