// Reads the calendar dates that a query names, and notices text that speaks of a time.

const MONTHS = "january february march april may june july august september october november december".split(" ");
const MONTH = `(?<month>${MONTHS.map((name) => `${name.slice(0, 3)}(?:${name.slice(3)})?`).join("|")})\\b\\.?`;
const DAY = "(?<day>[0-3]?\\d)(?:st|nd|rd|th)?\\b";
const YEAR = "(?<year>(?:19|20)\\d\\d)\\b";

/** Most exact first. A month alone needs a preposition, or "may" and "march" would be dates. */
const FORMS = [
  `${YEAR}-(?<month>[01]\\d)(?:-${DAY})?`,
  `${DAY} (?:of )?${MONTH}(?:,? ?${YEAR})?`,
  `${MONTH} ${DAY}(?:,? ?${YEAR})?`,
  `${MONTH},? (?:of )?${YEAR}`,
  `(?<=(?:in|of|during|last|since|early|late|mid)[ -])${MONTH}`,
  `(?<=(?:in|of|during|summer|winter|spring|autumn|fall) )${YEAR}`,
].map((form) => new RegExp(`\\b${form}`, "i"));

const DAY_MS = 86_400_000;
const FADE_MS = 14 * DAY_MS;

/** From `start` up to `end`, in milliseconds. */
export interface DateRange {
  start: number;
  end: number;
}

export interface NamedDate {
  /** The query without the date. */
  rest: string;
  periods: DateRange[];
}

/** A date with no year stands for that date in each of `years`. Dates are in UTC. */
export function dateIn(query: string, years: readonly number[]): NamedDate | undefined {
  for (const form of FORMS) {
    const found = form.exec(query);
    if (!found?.groups) continue;
    const { year, month, day } = found.groups;
    const named = MONTHS.findIndex((name) => name.startsWith(month?.toLowerCase() ?? ""));
    const index = named < 0 ? Number(month) - 1 : named;
    const periods = (year ? [Number(year)] : years).map((each) => {
      const start = Date.UTC(each, index, Number(day ?? 1));
      return { start, end: day ? start + DAY_MS : Date.UTC(each, month ? index + 1 : 12) };
    });
    return { rest: query.replace(form, " "), periods };
  }
  return undefined;
}

/** 1 within a period. It fades over the days after, since people tell of things once they have happened. */
export function closeness(time: number, periods: readonly DateRange[]): number {
  let best = 0;
  for (let at = 0; at < periods.length; at++) {
    const { start, end } = periods[at] as DateRange;
    const away = time < start ? 4 * (start - time) : time - end;
    if (away < FADE_MS) best = Math.max(best, away > 0 ? 1 - away / FADE_MS : 1);
  }
  return best;
}

const TELLS_TIME = new RegExp(
  "\\b(?:yesterday|today|tonight|tomorrow|ago|recently|(?:week|weekend|month|year)s?|(?:last|next|this) (?:night|summer|winter)|" +
    `(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\\d\\d|${MONTHS.filter((name) => name !== "may").join("|")})\\b`,
  "i",
);

export const tellsTime = (text: string): boolean => TELLS_TIME.test(text);

export const asksTime = (query: string): boolean =>
  /^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date|time)\b/i.test(query);
