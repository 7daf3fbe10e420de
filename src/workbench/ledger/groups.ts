// Counts calls that are alike, and keeps a few examples of each kind.

import type { Reason } from "../../base/verdict.ts";

const MAX_GROUPS = 50;
const EXAMPLES = 3;

/** `receipts` has the ids of the first few. */
export type Counted<T> = T & { count: number; receipts: string[] };

/** A reason with no code of its own is known by its message, less the values in it. */
export const kindOf = (reason: Reason | null): string | undefined =>
  reason?.code.match(/^(rule_|approval$|facts_missing$)/)
    ? reason.message.replace(/[\d.]+|"[^"]*"(?!:)/g, "")
    : reason?.code;

export class Groups<T> {
  readonly #groups = new Map<string, Counted<T>>();

  /** The first of a kind stands for the others. Kinds past the last group are left out. */
  add(kind: unknown[], first: T, receipt: string): void {
    const key = JSON.stringify(kind);
    const group = this.#groups.get(key) ?? { ...first, count: 0, receipts: [] };
    if (group.count++ < EXAMPLES) group.receipts.push(receipt);
    if (this.#groups.size < MAX_GROUPS) this.#groups.set(key, group);
  }

  largestFirst(): Counted<T>[] {
    return [...this.#groups.values()].sort((a, b) => b.count - a.count);
  }
}
