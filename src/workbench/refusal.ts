// The mistakes that a build refuses: how they are worded, and reported together in order of file and line.

import { distance } from "fastest-levenshtein";
import { CountersignError } from "../base/errors.ts";

export interface Refusal {
  file: string;
  line?: number | undefined;
  message: string;
}

export function linesOf(refusals: Refusal[]): string[] {
  const lines = refusals
    .toSorted((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0))
    .map(({ file, line, message }) => `${file}${line ? `:${line}` : ""}: ${message}`);
  return [...new Set(lines)];
}

export function refuseAny(refusals: Refusal[]): void {
  if (refusals.length > 0) throw new CountersignError("invalid_bundle", linesOf(refusals).join("\n"));
}

const MAX_LISTED = 12;

const bare = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");
const letters = (name: string): string => [...name].sort().join("");

export const isAnagram = (one: string, other: string): boolean =>
  one.length === other.length && letters(one) === letters(other);

export function nearest(name: string, known: string[]): string | undefined {
  const most = name.length > 7 ? 2 : name.length > 3 ? 1 : 0;
  const isNear = (each: string): boolean => {
    const edits = distance(each, name);
    return edits <= most || (edits <= 2 && isAnagram(each, name));
  };
  return known.find((each) => bare(each) === bare(name)) ?? known.find(isNear);
}

export function listOf(names: string[]): string {
  const all = [...new Set(names)];
  return all.slice(0, MAX_LISTED).join(", ") + (all.length > MAX_LISTED ? ` and ${all.length - MAX_LISTED} more` : "");
}
