// Dates and times as people give them to the gateway.

/** `Date.parse` alone reads 31 February as a day in March. */
export function isInstant(text: string): boolean {
  const day = /^\d{4}-\d\d-\d\d/.exec(text)?.[0];
  return day !== undefined && !Number.isNaN(Date.parse(text)) && new Date(day).toJSON()?.startsWith(day) === true;
}

/** For text that `isInstant`. A time with no offset is in UTC, where `Date` would read it in the machine's zone. */
export const instantOf = (text: string): Date => new Date(/[T ][\d:.]+$/i.test(text) ? `${text}Z` : text);
