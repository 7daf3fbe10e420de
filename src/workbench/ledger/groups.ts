// Counts calls that are alike, and keeps a few examples of each kind.

import type { Reason } from "../../base/verdict.ts";

const MAX_GROUPS = 50;
const EXAMPLES = 3;

/** `receipts` has the ids of the oldest few. Ids sort by time. */
export type Counted<T> = T & { count: number; receipts: string[] };

/** A reason with no code of its own is known by its message, less the values in it. */
export const kindOf = (reason: Reason | null): string | undefined =>
  reason?.code.match(/^(rule_|approval$|facts_missing$)/)
    ? reason.message.replace(/[\d.]+|"[^"]*"(?!:)/g, "")
    : reason?.code;

export class Groups<T> {
  readonly #groups = new Map<string, Counted<T>>();

  /** The oldest of a kind stands for the others, since replays end in any order. Kinds past the last group are left out. */
  add(kind: unknown[], example: T, receipt: string): void {
    const key = JSON.stringify(kind);
    const known = this.#groups.get(key);
    if (!known && this.#groups.size === MAX_GROUPS) return;
    const receipts = [...(known?.receipts ?? []), receipt].sort().slice(0, EXAMPLES);
    const shown = known && receipts[0] !== receipt ? known : example;
    this.#groups.set(key, { ...shown, count: (known?.count ?? 0) + 1, receipts });
  }

  /** Among those of one size, the oldest first. */
  largestFirst(): Counted<T>[] {
    const oldest = ({ receipts }: Counted<T>): string => receipts[0] as string;
    return [...this.#groups.values()].sort((a, b) => b.count - a.count || (oldest(a) < oldest(b) ? -1 : 1));
  }
}
