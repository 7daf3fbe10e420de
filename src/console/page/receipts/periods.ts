// The periods that an auditor can choose, and their buckets, which follow the reader's calendar.

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

export const PERIODS = new Map([
  ["hour", { label: "Last hour", length: HOUR }],
  ["day", { label: "Last 24 hours", length: DAY }],
  ["week", { label: "Last 7 days", length: 7 * DAY }],
  ["month", { label: "Last 30 days", length: 30 * DAY }],
  ["year", { label: "Last 365 days", length: 365 * DAY }],
]);
const DEFAULT_PERIOD = "day";

/** In milliseconds. `to` is not part of it. */
export interface Period {
  from: number;
  to: number;
}

/** Fills in the ends that a search lacks. */
export function pinned(query: URLSearchParams, now: number): Record<string, string> {
  const period = query.get("period") ?? (query.get("from") ? "" : DEFAULT_PERIOD);
  const to = query.get("to") || new Date(Math.ceil((now + 1) / 1000) * 1000).toISOString();
  const length = PERIODS.get(period)?.length ?? DAY;
  const from = query.get("from") || new Date((Date.parse(to) || now) - length).toISOString();
  return { ...Object.fromEntries(query), period, from, to };
}

/** Undefined unless both are times, in that order. */
export function periodOf(query: URLSearchParams): Period | undefined {
  // In an address, the plus sign of an offset reads as a space.
  const timeOf = (name: string): number => Date.parse(query.get(name)?.replace(/ (?=\d\d:\d\d$)(?<=T.*)/, "+") ?? "");
  const [from, to] = [timeOf("from"), timeOf("to")];
  return from < to ? { from, to } : undefined;
}

const MAX_BUCKETS = 62;

/** The start of the nth step from the beginning of a day, month or year. */
type Steps = (start: Date, n: number) => number;

function stepsFor(length: number): Steps {
  const fitting = (unit: number, sizes: number[]) => sizes.find((size) => length / (size * unit) <= MAX_BUCKETS);
  const local = (start: Date, days: number, hours = 0): number =>
    new Date(start.getFullYear(), start.getMonth(), start.getDate() + days, hours).getTime();
  const minutes = fitting(MINUTE, [1, 5, 15, 30, 60]);
  if (minutes) return (start, n) => local(start, 0) + n * minutes * MINUTE;
  const hours = fitting(HOUR, [4, 12, 24]);
  if (hours) return (start, n) => local(start, 0, n * hours);
  // Weeks start on Mondays.
  if (fitting(DAY, [7])) return (start, n) => local(start, 7 * n - ((start.getDay() + 6) % 7));
  const months = fitting(30 * DAY, [1, 3]) ?? 12 * Math.ceil(length / (365 * DAY) / MAX_BUCKETS);
  return (start, n) => new Date(start.getFullYear(), n * months).getTime();
}

/** The first and the last are cut short by the period's ends, so that together they are the period exactly. */
export function bucketsOf({ from, to }: Period): Period[] {
  const step = stepsFor(to - from);
  const starts = [from];
  for (let n = 1, next = step(new Date(from), n); next < to; next = step(new Date(from), ++n)) {
    if (next > (starts.at(-1) as number)) starts.push(next);
  }
  return starts.map((start, at) => ({ from: start, to: starts[at + 1] ?? to }));
}

/** As a `datetime-local` field takes it. */
export function localTime(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * MINUTE).toISOString().slice(0, 19);
}
