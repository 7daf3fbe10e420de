// Verdicts over time, as stacked bars and as a table, and what became of the calls.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { VERDICTS, type Verdict } from "../../../base/verdict.ts";
import type { VerdictCounts } from "../../../receipts/search.ts";
import { addressOf } from "../browser.ts";
import { Badge } from "../parts/notices.tsx";
import type { Period } from "./periods.ts";

type Bar = Period & Record<Verdict, number>;

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
const heightOf = (bar: Bar): number => sum(VERDICTS.map((verdict) => bar[verdict]));
const describe = (count: (verdict: Verdict) => number): string =>
  VERDICTS.map((verdict) => `${count(verdict).toLocaleString()} ${verdict}`).join(", ");

const SPAN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const spanOf = ({ from, to }: Period): string => SPAN.formatRange(from, to).replace(/\s/g, " ");

/** A round, even number at or above the tallest bar. */
function ceilingOf(bars: Bar[]): number {
  const tallest = Math.max(2, ...bars.map(heightOf));
  const step = Math.max(2, 10 ** Math.floor(Math.log10(tallest)));
  return Math.ceil(tallest / step) * step;
}

function ticksOf(bars: Bar[]): string[] {
  const times = [bars[0]?.from ?? 0, bars[bars.length >> 1]?.from ?? 0, bars.at(-1)?.to ?? 0];
  const isShort = Math.max(...times) - Math.min(...times) <= 86_400_000;
  const format = new Intl.DateTimeFormat(undefined, isShort ? { timeStyle: "short" } : { dateStyle: "medium" });
  return times.map((time) => format.format(time));
}

function Table({ bars, query }: { bars: Bar[]; query: URLSearchParams }): VNode {
  const narrowed = ({ from, to }: Period): string => {
    const ends = { from: new Date(from).toISOString(), to: new Date(to).toISOString() };
    return addressOf("receipts", undefined, { ...Object.fromEntries(query), period: "", cursor: "", ...ends });
  };
  return (
    <details class="small">
      <summary>Counts as a table</summary>
      <table>
        <thead>
          <tr>
            {["Time", ...VERDICTS].map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {bars.map((bar) => (
            <tr key={bar.from}>
              <td>
                <a href={narrowed(bar)}>{spanOf(bar)}</a>
              </td>
              {VERDICTS.map((verdict) => (
                <td key={verdict}>{bar[verdict].toLocaleString()}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}

interface Props {
  buckets: Period[];
  /** Until they are known, the chart keeps its place and shows none. */
  counts: VerdictCounts | undefined;
  query: URLSearchParams;
}

export function Chart({ buckets, counts, query }: Props): VNode {
  const [chosen, choose] = useState<number>();
  const counted = new Map(counts?.buckets.map((bucket) => [Date.parse(bucket.start), bucket]));
  const bars = buckets.map((bucket): Bar => ({ ACT: 0, ASK: 0, BLOCK: 0, ...counted.get(bucket.from), ...bucket }));
  const total = (verdict: Verdict): number => sum(bars.map((bar) => bar[verdict]));
  const ceiling = ceilingOf(bars);
  const read = bars.find(({ from }) => from === chosen);
  const point = ({ clientX, currentTarget }: PointerEvent): void => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    choose(bars[Math.floor(((clientX - left) / width) * bars.length)]?.from);
  };
  const withOutcome = (outcome: string): string =>
    addressOf("receipts", undefined, { ...Object.fromEntries(query), cursor: "", outcome });
  return (
    <section class="card" aria-label="Verdicts over time">
      <ul class="totals">
        {VERDICTS.map((verdict) => (
          <li key={verdict} class={verdict.toLowerCase()}>
            <span class="legend">{verdict}</span>
            <strong>{counts ? total(verdict).toLocaleString() : "–"}</strong>
          </li>
        ))}
      </ul>
      <div class="chart" role="img" aria-label={`Verdicts over time: ${counts ? describe(total) : "not loaded"}`}>
        <div class="scale">
          {[ceiling, ceiling / 2, 0].map((count) => (
            <span key={count}>{count.toLocaleString()}</span>
          ))}
        </div>
        <div class="bars" onPointerDown={point} onPointerMove={point}>
          {bars.map((bar) => (
            <div key={bar.from} class={bar === read ? "chosen" : ""}>
              {VERDICTS.filter((verdict) => bar[verdict] > 0).map((verdict) => (
                <div
                  key={verdict}
                  class={verdict.toLowerCase()}
                  style={{ height: `${(100 * bar[verdict]) / ceiling}%` }}
                />
              ))}
            </div>
          ))}
        </div>
        <div class="ticks">
          {ticksOf(bars).map((tick, at) => (
            <span key={at}>{tick}</span>
          ))}
        </div>
      </div>
      <p class={read ? "small" : "small muted"}>
        {read
          ? `${spanOf(read)}: ${describe((verdict) => read[verdict])}`
          : `Point at a bar for its counts. Times are in ${SPAN.resolvedOptions().timeZone}.`}
      </p>
      <ul class="outcomes" aria-label="Outcomes">
        {counts?.outcomes.map(({ outcome, count }) => (
          <li key={outcome}>
            <a href={withOutcome(outcome)}>
              <Badge of={outcome} /> {count.toLocaleString()}
            </a>
          </li>
        ))}
      </ul>
      <Table bars={bars.filter(heightOf)} query={query} />
    </section>
  );
}
