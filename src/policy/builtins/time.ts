// `time.*`. The only clock is the input's.

import { ExactNumber } from "../../base/json/value.ts";
import { type CivilTime, civilOf, daysIn, NS_PER_MS, nsOf, weekdayOf } from "./calendar.ts";
import { formatTime, parseTime } from "./layout.ts";
import type { Builtin, Value } from "./value.ts";
import { asInt64, asString, checkInt64 } from "./value.ts";

const UNIT_NS: Record<string, bigint> = {
  ns: 1n,
  us: 1000n,
  "\u00b5s": 1000n,
  "\u03bcs": 1000n,
  ms: NS_PER_MS,
  s: 1000n * NS_PER_MS,
  m: 60_000n * NS_PER_MS,
  h: 3_600_000n * NS_PER_MS,
  d: 24n * 3_600_000n * NS_PER_MS,
  w: 7n * 24n * 3_600_000n * NS_PER_MS,
  y: 365n * 24n * 3_600_000n * NS_PER_MS,
};
const DURATION_PART = new RegExp(`(?=\\.?\\d)(\\d*)(?:\\.(\\d*))?(${Object.keys(UNIT_NS).join("|")})`, "gy");

const int64 = (ns: bigint): ExactNumber => new ExactNumber(String(checkInt64(ns)));

/** Nanoseconds, or `[ns, zone]`, or `[ns, zone, layout]`. */
function moment(operand: Value | undefined): { ns: bigint; zone: string; layout: string; time: CivilTime } {
  const [count, name = "", layout = ""] = Array.isArray(operand) ? operand : [operand];
  const [ns, zone] = [asInt64(count), asString(name)];
  return { ns, zone, layout: asString(layout) || "RFC3339Nano", time: civilOf(ns, zone) };
}

function parseDuration(text: string): bigint {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0n;
  let [total, read] = [0n, 0];
  for (const [part, whole = "", fraction = "", unit = ""] of unsigned.matchAll(DURATION_PART)) {
    total += (BigInt(whole + fraction) * (UNIT_NS[unit] ?? 0n)) / 10n ** BigInt(fraction.length);
    read += part.length;
  }
  if (read === 0 || read < unsigned.length) throw new SyntaxError("the text is not a duration such as 1h30m");
  return text.startsWith("-") ? -total : total;
}

/** Years, months, days, hours, minutes and seconds, borrowing as on paper. */
function difference(from: CivilTime, to: CivilTime): number[] {
  const fields = ["second", "minute", "hour", "day", "month", "year"] as const;
  const sizes = [60, 60, 24, daysIn(from.year, from.month), 12];
  let borrowed = 0;
  const parts = fields.map((field, index) => {
    const part = to[field] - from[field] - borrowed;
    borrowed = part < 0 ? 1 : 0;
    return part + borrowed * (sizes[index] ?? 0);
  });
  return parts.reverse();
}

export const TIME: Record<string, Builtin> = {
  "time.now_ns": (_operands, clock) => int64(BigInt(clock()) * NS_PER_MS),
  "time.parse_ns": ([layout, text]) => int64(nsOf(parseTime(asString(layout), asString(text)))),
  "time.parse_rfc3339_ns": ([text]) => int64(nsOf(parseTime("RFC3339", asString(text)))),
  "time.parse_duration_ns": ([text]) => int64(parseDuration(asString(text))),
  "time.weekday": ([operand]) => weekdayOf(moment(operand).time),
  "time.date": ([operand]) => {
    const { year, month, day } = moment(operand).time;
    return [year, month, day];
  },
  "time.clock": ([operand]) => {
    const { hour, minute, second } = moment(operand).time;
    return [hour, minute, second];
  },
  "time.format": ([operand]) => {
    const { time, zone, layout } = moment(operand);
    return formatTime(time, zone, layout);
  },
  "time.add_date": ([ns, years, months, days]) => {
    const time = civilOf(asInt64(ns), "UTC");
    time.year += Number(asInt64(years));
    time.month += Number(asInt64(months));
    time.day += Number(asInt64(days));
    return int64(nsOf(time));
  },
  "time.diff": ([first, second]) => {
    const [a, b] = [moment(first), moment(second)];
    const other = civilOf(b.ns, a.zone);
    return a.ns > b.ns ? difference(other, a.time) : difference(a.time, other);
  },
};
