// Verdicts over time, as stacked bars.

import type { VNode } from "preact";
import type { Verdict } from "../../../base/verdict.ts";
import { momentOf } from "../parts/notices.tsx";
import type { Bucket } from "./periods.ts";

const MEANINGS: Record<Verdict, string> = { ACT: "may run", ASK: "in doubt", BLOCK: "refused" };
export const VERDICTS = Object.keys(MEANINGS) as Verdict[];

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
const describe = (count: (verdict: Verdict) => number): string =>
  VERDICTS.map((verdict) => `${count(verdict)} ${verdict}`).join(", ");

/** A round, even number at or above the tallest bar. */
function ceilingOf(buckets: Bucket[]): number {
  const tallest = Math.max(2, ...buckets.map((bucket) => sum(VERDICTS.map((verdict) => bucket[verdict]))));
  const step = Math.max(2, 10 ** Math.floor(Math.log10(tallest)));
  return Math.ceil(tallest / step) * step;
}

/** Until the counts are `known` it keeps its place and shows none. */
export function Chart({ buckets, known }: { buckets: Bucket[]; known: boolean }): VNode {
  const total = (verdict: Verdict): number => sum(buckets.map((bucket) => bucket[verdict]));
  const ceiling = ceilingOf(buckets);
  const times = [buckets[0], buckets[buckets.length >> 1]].map((bucket) => Date.parse(bucket?.start ?? ""));
  const isShort = Date.now() - (times[0] ?? 0) <= 86_400_000;
  const ticks = new Intl.DateTimeFormat(undefined, isShort ? { timeStyle: "short" } : { dateStyle: "medium" });
  return (
    <section class="card" aria-label="Verdicts over time">
      <ul class="totals">
        {VERDICTS.map((verdict) => (
          <li key={verdict} class={verdict.toLowerCase()}>
            <span class="legend">{verdict}</span>
            <strong>{known ? total(verdict).toLocaleString() : "–"}</strong>
            <span class="muted small">{MEANINGS[verdict]}</span>
          </li>
        ))}
      </ul>
      <div class="chart" role="img" aria-label={`Verdicts over time: ${known ? describe(total) : "not loaded"}`}>
        <div class="scale">
          {[ceiling, ceiling / 2, 0].map((count) => (
            <span key={count}>{count.toLocaleString()}</span>
          ))}
        </div>
        <div class="bars">
          {buckets.map((bucket) => (
            <div key={bucket.start} title={`${momentOf(bucket.start)}: ${describe((verdict) => bucket[verdict])}`}>
              {VERDICTS.filter((verdict) => bucket[verdict] > 0).map((verdict) => (
                <div
                  key={verdict}
                  class={verdict.toLowerCase()}
                  style={{ height: `${(100 * bucket[verdict]) / ceiling}%` }}
                />
              ))}
            </div>
          ))}
        </div>
        <div class="ticks">
          {[...times.map((time) => ticks.format(time)), "now"].map((tick) => (
            <span key={tick}>{tick}</span>
          ))}
        </div>
      </div>
    </section>
  );
}
