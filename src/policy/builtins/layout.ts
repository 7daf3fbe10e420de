// Go's time layouts, which spell a format as the moment `Mon Jan 2 15:04:05 MST 2006` would be written in it.

import { escapeRegExp } from "../../base/text.ts";
import { type CivilTime, dayOfYear, daysIn, isUtc, WEEKDAYS, weekdayOf } from "./calendar.ts";

interface Parsed extends CivilTime {
  yearDay?: number;
  afternoon?: boolean;
}

interface Field {
  pattern: string;
  write(time: CivilTime, zone: string): string;
  read(text: string): Partial<Parsed>;
}

const NAMED_LAYOUTS = new Map([
  ["ANSIC", "Mon Jan _2 15:04:05 2006"],
  ["UnixDate", "Mon Jan _2 15:04:05 MST 2006"],
  ["RubyDate", "Mon Jan 02 15:04:05 -0700 2006"],
  ["RFC822", "02 Jan 06 15:04 MST"],
  ["RFC822Z", "02 Jan 06 15:04 -0700"],
  ["RFC850", "Monday, 02-Jan-06 15:04:05 MST"],
  ["RFC1123", "Mon, 02 Jan 2006 15:04:05 MST"],
  ["RFC1123Z", "Mon, 02 Jan 2006 15:04:05 -0700"],
  ["RFC3339", "2006-01-02T15:04:05Z07:00"],
  ["RFC3339Nano", "2006-01-02T15:04:05.999999999Z07:00"],
]);
const MONTHS = "January February March April May June July August September October November December".split(" ");
const TOKEN =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|002|__2|_2(?!006)|0[1-6]|15|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?!\d))/;

const digits = (value: number, width: number, fill = "0"): string => String(value).padStart(width, fill);
const anyCase = (word: string): string => word.replace(/./g, (char) => `[${char.toUpperCase()}${char.toLowerCase()}]`);
const nanoseconds = (fraction: string): number => Number(fraction.slice(1, 10).padEnd(9, "0"));

function numeric(name: keyof CivilTime | "yearDay", pattern: string, width: number, fill?: string): Field {
  return {
    pattern,
    write: (time) => digits(name === "yearDay" ? dayOfYear(time) : time[name], width, fill),
    read: (text) => ({ [name]: Number(text) }),
  };
}

function hour12(pattern: string, width: number): Field {
  return {
    ...numeric("hour", `(?!1[3-9]|[2-9]\\d)${pattern}`, 0),
    write: ({ hour }) => digits(hour % 12 || 12, width),
  };
}

function month(length?: number): Field {
  const names = MONTHS.map((name) => name.slice(0, length));
  return {
    pattern: names.map(anyCase).join("|"),
    write: (time) => names[time.month - 1] ?? "",
    read: (text) => ({ month: names.findIndex((name) => name.toLowerCase() === text.toLowerCase()) + 1 }),
  };
}

function weekday(length?: number): Field {
  const pattern = WEEKDAYS.map((name) => anyCase(name.slice(0, length))).join("|");
  return { pattern, write: (time) => weekdayOf(time).slice(0, length), read: () => ({}) };
}

function halfDay(am: string, pm: string): Field {
  return { pattern: `${am}|${pm}`, write: ({ hour }) => (hour < 12 ? am : pm), read: (t) => ({ afternoon: t === pm }) };
}

function offset(token: string): Field {
  const shape = token.slice(1).replace(/\d\d/g, (part) => (part === "07" ? "(?:[01]\\d|2[0-4])" : "(?:[0-5]\\d|60)"));
  return {
    pattern: `${token[0] === "Z" ? "Z|" : ""}[+-]${shape}`,
    write: (time) => {
      if (time.offset === 0 && token[0] === "Z") return "Z";
      const size = Math.abs(time.offset);
      const parts = [Math.floor(size / 3600), Math.floor(size / 60) % 60, size % 60];
      return (time.offset < 0 ? "-" : "+") + token.slice(1).replace(/\d\d/g, () => digits(parts.shift() ?? 0, 2));
    },
    read: (text) => {
      const [hours = 0, minutes = 0, seconds = 0] = (text.match(/\d\d/g) ?? []).map(Number);
      return { offset: (text[0] === "-" ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds) };
    },
  };
}

function fraction(token: string): Field {
  const trimmed = token[1] === "9";
  return {
    pattern: trimmed ? "(?:[.,]\\d+(?!\\d))?" : `[.,]\\d{${token.length - 1}}`,
    write: ({ nanosecond }) => {
      const text = token.charAt(0) + digits(nanosecond, 9).slice(0, token.length - 1);
      return trimmed ? text.replace(/[.,]?0+$/, "") : text;
    },
    read: (text) => ({ nanosecond: nanoseconds(text) }),
  };
}

/** Go reads a fraction after the seconds even when the layout has none. */
function seconds(pattern: string, width: number, next: string | undefined): Field {
  return {
    ...numeric("second", /^[.,]/.test(next ?? "") ? pattern : `${pattern}(?:[.,]\\d+(?!\\d))?`, width),
    read: (text) => ({ second: Number.parseInt(text, 10), nanosecond: nanoseconds(text.replace(/^\d+/, "")) }),
  };
}

const [TWO, ONE_OR_TWO] = ["\\d\\d", "(?:\\d\\d|\\d(?!\\d))"];
const FIELDS = new Map<string, Field>([
  ["January", month()],
  ["Jan", month(3)],
  ["Monday", weekday()],
  ["Mon", weekday(3)],
  ["2006", numeric("year", "\\d{4}", 4)],
  [
    "06",
    {
      pattern: TWO,
      write: ({ year }) => digits(year % 100, 2),
      read: (text) => ({ year: Number(text) + (Number(text) >= 69 ? 1900 : 2000) }),
    },
  ],
  ["01", numeric("month", TWO, 2)],
  ["1", numeric("month", ONE_OR_TWO, 1)],
  ["02", numeric("day", TWO, 2)],
  ["_2", numeric("day", ` ?${ONE_OR_TWO}`, 2, " ")],
  ["2", numeric("day", ONE_OR_TWO, 1)],
  ["002", numeric("yearDay", "\\d{3}", 3)],
  ["__2", numeric("yearDay", " {0,2}\\d{1,3}", 3, " ")],
  ["15", numeric("hour", ONE_OR_TWO, 2)],
  ["03", hour12(TWO, 2)],
  ["3", hour12(ONE_OR_TWO, 1)],
  ["04", numeric("minute", TWO, 2)],
  ["4", numeric("minute", ONE_OR_TWO, 1)],
  ["PM", halfDay("AM", "PM")],
  ["pm", halfDay("am", "pm")],
  [
    "MST",
    {
      // As in Go, an abbreviation carries no offset.
      pattern: "[A-Z]{3}|[A-Z]{3,4}T",
      write: (_time, zone) => {
        if (!isUtc(zone)) throw new RangeError("a zone's abbreviation (MST) is known only for UTC; use -07:00");
        return "UTC";
      },
      read: () => ({}),
    },
  ],
]);

/** Literal text and fields, by turns. */
function partsOf(layout: string): (string | Field)[] {
  return (NAMED_LAYOUTS.get(layout) ?? layout).split(TOKEN).map((token, index, all) => {
    if (index % 2 === 0) return token;
    if (token === "05") return seconds(TWO, 2, all[index + 2]);
    if (token === "5") return seconds(ONE_OR_TWO, 1, all[index + 2]);
    return FIELDS.get(token) ?? (/^[-Z]/.test(token) ? offset(token) : fraction(token));
  });
}

export function formatTime(time: CivilTime, zone: string, layout: string): string {
  return partsOf(layout)
    .map((part) => (typeof part === "string" ? part : part.write(time, zone)))
    .join("");
}

export function parseTime(layout: string, text: string): CivilTime {
  const parts = partsOf(layout);
  const literal = (part: string): string => escapeRegExp(part).replace(/ +/g, " +");
  const source = parts.map((part) => `(${typeof part === "string" ? literal(part) : part.pattern})`).join("");
  const match = new RegExp(`^${source}$`).exec(text);
  if (!match) throw new SyntaxError(`the text does not fit the layout ${JSON.stringify(layout)}`);

  const time: Parsed = { year: 0, month: 1, day: 1, hour: 0, minute: 0, second: 0, nanosecond: 0, offset: 0 };
  for (const [index, part] of parts.entries()) {
    if (typeof part !== "string") Object.assign(time, part.read(match[index + 1] ?? ""));
  }
  const { year, month, day, hour, minute, second, afternoon, yearDay = 1 } = time;
  const validDate = month >= 1 && month <= 12 && day >= 1 && day <= daysIn(year, month);
  if (!validDate || hour > 23 || minute > 59 || second > 59 || yearDay < 1 || yearDay > 337 + daysIn(year, 2)) {
    throw new RangeError("the text names a date or time that does not exist");
  }
  if (afternoon !== undefined && hour <= 12) time.hour = (hour % 12) + (afternoon ? 12 : 0);
  return time.yearDay === undefined ? time : { ...time, month: 1, day: yearDay };
}
