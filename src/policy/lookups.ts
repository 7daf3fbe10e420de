// Which lookups a bundle's rules read, and which of those an input lacks. A rule that read one would silently not fire.

import { onlyMembers } from "../base/json/members.ts";
import { scanJson } from "../base/json/scan.ts";
import type { PolicyInput } from "./input.ts";

const PREFIX = "reads_lookup_";

/** A build records each lookup as an entrypoint of this name, beside those of the facts. */
export const lookupRecord = (name: string): string => PREFIX + name;

export const recordedLookups = (entrypoints: string[]): string[] =>
  entrypoints.flatMap((entrypoint) => entrypoint.split(`/${PREFIX}`)[1] ?? []).sort();

/** None if the input has an `advice_error`, as it does when a lookup failed: a second would outlast the outage. */
export function missingLookups(names: string[], inputText: string): string[] {
  if (names.length === 0) return names;
  const { members } = scanJson(inputText, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY);
  const part = onlyMembers(inputText, members, (key) => key === "doubts" || key === "lookups");
  const { doubts, lookups = {} }: PolicyInput = JSON.parse(part);
  return doubts.includes("advice_error") ? [] : names.filter((name) => !Object.hasOwn(lookups, name));
}

export const missingLookupError = (name: string): string =>
  `the rules read input.lookups.${name}, but no lookup of that name serves this tool and tenant`;
