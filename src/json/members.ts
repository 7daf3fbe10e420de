// Cuts members out of an object's text, which is much quicker than printing the rest again.

import type { Member } from "./scan.ts";

/** `members` are those that `readJson` found in `text`. */
export function withoutMembers(text: string, members: readonly Member[], unwanted: ReadonlySet<string>): string {
  const kept: string[] = [];
  for (const [at, [key, start]] of members.entries()) {
    const next = members[at + 1]?.[1];
    const end = next === undefined ? text.lastIndexOf("}") : text.lastIndexOf(",", next);
    if (!unwanted.has(key)) kept.push(text.slice(start, end));
  }
  return `{${kept.join(",")}}`;
}
