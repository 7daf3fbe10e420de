// Judges a stored input again, under the bundle that judged it or under another.

import type { Bundle } from "../policy/bundle.ts";
import type { DoubtCode } from "../policy/input.ts";
import type { Rules } from "../policy/rules.ts";
import type { Budgeted } from "./budgets/usage.ts";
import type { Doubt } from "./doubts.ts";
import { decide, NO_RULING } from "./verdict.ts";

export interface Replayed extends Budgeted {
  /** What went wrong in the rules this time. */
  errors: string[];
}

/** An input keeps the codes of its doubts and not their messages. */
export const storedDoubts = (codes: readonly DoubtCode[]): Doubt[] =>
  codes.map((code) => ({ code, message: "a doubt of the gateway" }));

/** `doubts` are the input's own. No budget is checked. */
export async function replay(rules: Rules, bundle: Bundle, input: string, doubts: DoubtCode[]): Promise<Replayed> {
  const ruling = doubts.includes("frozen") ? NO_RULING : await rules.evaluate(bundle, input, "replay");
  return {
    ...decide(storedDoubts(doubts), ruling),
    terms: ruling.approval,
    charges: ruling.budget,
    errors: ruling.errors,
  };
}
