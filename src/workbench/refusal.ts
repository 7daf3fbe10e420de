// What a build refuses, reported together and in order of place.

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
