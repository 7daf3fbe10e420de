// Which lookups a bundle's rules read, and which of those an input lacks. A rule that read one would silently not fire.

import { keepMembers, withMembers } from "../base/json/spans.ts";
import type { PolicyInput } from "./input.ts";

const PREFIX = "reads_lookup_";

/** A build records each lookup as an entrypoint of this name, beside those of the facts. */
export const lookupRecord = (name: string): string => PREFIX + name;

export const recordedLookups = (entrypoints: string[]): string[] =>
  entrypoints.flatMap((entrypoint) => entrypoint.split(`/${PREFIX}`)[1] ?? []).sort();

/** For a bundle with no record: any name among its WASM's strings could be a lookup's, if `lookups` is one of them. */
export function possibleLookups(memory: Uint8Array): string[] {
  const bytes = Buffer.from(memory.buffer, memory.byteOffset, memory.length);
  if (!bytes.includes("\0lookups\0")) return [];
  return [...new Set(bytes.toString("latin1").match(/(?<=\0)[A-Za-z]\w*(?=\0)/g))];
}

/** None if the input has an `advice_error`, as it does when a lookup failed: a second would outlast the outage. */
export function missingLookups(names: string[], inputText: string): string[] {
  if (names.length === 0) return names;
  const part = keepMembers(withMembers(Buffer.from(inputText)), (key) => key === "doubts" || key === "lookups");
  const { doubts, lookups = {} }: PolicyInput = JSON.parse(part.toString());
  return doubts.includes("advice_error") ? [] : names.filter((name) => !Object.hasOwn(lookups, name));
}

export const missingLookupError = (name: string | undefined): string =>
  name === undefined
    ? "the rules read a lookup that does not serve this tool and tenant"
    : `the rules read input.lookups.${name}, but no lookup of that name serves this tool and tenant`;
