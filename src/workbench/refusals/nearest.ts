// Suggests the name that was probably meant.

import { distance } from "fastest-levenshtein";

const MAX_LISTED = 12;

const bare = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");
const letters = (name: string): string => [...name].sort().join("");

export function nearest(name: string, known: string[]): string | undefined {
  const most = name.length > 7 ? 2 : name.length > 3 ? 1 : 0;
  const isNear = (each: string): boolean => distance(each, name) <= (letters(each) === letters(name) ? 2 : most);
  return known.find((each) => bare(each) === bare(name)) ?? known.find(isNear);
}

export function listOf(names: string[]): string {
  const all = [...new Set(names)];
  return all.slice(0, MAX_LISTED).join(", ") + (all.length > MAX_LISTED ? ` and ${all.length - MAX_LISTED} more` : "");
}
