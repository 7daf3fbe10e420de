// Gives a call its verdict.

import type { Ruling } from "../policy/ruling.ts";
import type { Reason, Verdict } from "../receipts/verdict.ts";
import { adviceError, type Doubt } from "./doubts.ts";

export interface Decision {
  verdict: Verdict;
  reasons: Reason[];
  /** Those given, and an `advice_error` for each fault of the ruling. */
  doubts: Doubt[];
}

export const NO_RULING: Ruling = { block: [], ask: [], act: [], approval: [], errors: [] };

export function decide(given: readonly Doubt[], ruling: Ruling): Decision {
  const doubts = [...given, ...ruling.errors.map(adviceError)];
  const against = [...ruling.block, ...doubts, ...ruling.ask];
  if (ruling.block.length > 0) return { verdict: "BLOCK", reasons: against, doubts };
  if (against.length > 0) return { verdict: "ASK", reasons: against, doubts };
  if (ruling.approval.length > 0) {
    return { verdict: "ASK", reasons: [{ code: "approval_required", message: "a rule asks for approval" }], doubts };
  }
  if (ruling.act.length > 0) return { verdict: "ACT", reasons: ruling.act, doubts };
  return { verdict: "ASK", reasons: [{ code: "no_rule_allows", message: "no rule allows this call" }], doubts };
}
