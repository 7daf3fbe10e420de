// Turns counts of outcomes into the figures that rules read.

import type { Outcomes } from "../../base/verdict.ts";

const Z_95 = 1.959963984540054;

/** With the lower end of the 95% Wilson interval. */
export function outcomesOf(evaluated: number, successes: number): Outcomes {
  const spread = Z_95 * Math.sqrt((successes * (evaluated - successes)) / evaluated + Z_95 ** 2 / 4);
  const bound = successes === 0 ? 0 : (successes + Z_95 ** 2 / 2 - spread) / (evaluated + Z_95 ** 2);
  return { evaluated, successes, failures: evaluated - successes, success_lower_bound: bound };
}

export const NO_OUTCOMES = outcomesOf(0, 0);
