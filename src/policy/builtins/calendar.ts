// Between nanoseconds since 1970 and the date and time in a zone.

import { LRUCache } from "lru-cache";

export interface CivilTime {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
  /** Seconds east of UTC. */
  offset: number;
}

export const NS_PER_MS = 1_000_000n;
const NS_PER_SECOND = 1_000_000_000n;

export const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

const zones = new LRUCache<string, Intl.DateTimeFormat>({
  max: 64,
  memoMethod: (timeZone) => new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }),
});

/** `Local` gets here only when a receipt of release 0.1.0 is verified. That release read it as UTC. */
export const isUtc = (zone: string): boolean => zone === "" || zone === "UTC" || zone === "Local";

function offsetAt(unixMs: number, zone: string): number {
  if (isUtc(zone)) return 0;
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(zones.memo(zone).format(unixMs)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

export function civilOf(ns: bigint, zone: string): CivilTime {
  const nanosecond = ((ns % NS_PER_SECOND) + NS_PER_SECOND) % NS_PER_SECOND;
  const unixMs = Number((ns - nanosecond) / NS_PER_MS);
  const offset = offsetAt(unixMs, zone);
  const date = new Date(unixMs + offset * 1000);
  return {
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(nanosecond),
    offset,
  };
}

/** Not `Date.UTC`, which reads a year under 100 as 19xx. */
function midnight(year: number, month: number, day: number): Date {
  return new Date(new Date(0).setUTCFullYear(year, month - 1, day));
}

/** Fields past their range carry over, as in Go. */
export function nsOf({ year, month, day, hour, minute, second, nanosecond, offset }: CivilTime): bigint {
  const unixMs = midnight(year, month, day).getTime() + (hour * 3600 + minute * 60 + second - offset) * 1000;
  if (Number.isNaN(unixMs)) throw new RangeError("the date is out of range");
  return BigInt(unixMs) * NS_PER_MS + BigInt(nanosecond);
}

export const weekdayOf = ({ year, month, day }: CivilTime): string =>
  WEEKDAYS[midnight(year, month, day).getUTCDay()] ?? "";

export const daysIn = (year: number, month: number): number => midnight(year, month + 1, 0).getUTCDate();

export function dayOfYear({ year, month, day }: CivilTime): number {
  return (midnight(year, month, day).getTime() - midnight(year, 1, 0).getTime()) / 86_400_000;
}
