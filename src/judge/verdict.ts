// Gives a call its verdict.

import type { Reason, Verdict } from "../base/verdict.ts";
import type { Ruling } from "../policy/ruling.ts";
import { adviceError, type Doubt, isFrozen } from "./doubts.ts";

export interface Decision {
  verdict: Verdict;
  reasons: Reason[];
  /** Those given, and those that running the rules raised. */
  doubts: Doubt[];
}

export const NO_RULING: Ruling = { block: [], ask: [], act: [], approval: [], errors: [] };

export function decide(given: readonly Doubt[], ruling: Ruling): Decision {
  const frozen = given.find(isFrozen);
  if (frozen) return { verdict: "BLOCK", reasons: [frozen], doubts: [...given] };
  const doubts = [...given, ...ruling.errors.map((error) => adviceError(error, ruling.retryable))];
  if (ruling.history_gap !== undefined) {
    doubts.push({ code: "transcript_incomplete", message: `the rules read the history, but ${ruling.history_gap}` });
  }
  const against = [...ruling.block, ...doubts.map(({ code, message }) => ({ code, message })), ...ruling.ask];
  if (ruling.block.length > 0) return { verdict: "BLOCK", reasons: against, doubts };
  if (against.length > 0) return { verdict: "ASK", reasons: against, doubts };
  if (ruling.approval.length > 0) {
    return { verdict: "ASK", reasons: [{ code: "approval_required", message: "a rule asks for approval" }], doubts };
  }
  if (ruling.act.length > 0) return { verdict: "ACT", reasons: ruling.act, doubts };
  return { verdict: "ASK", reasons: [{ code: "no_rule_allows", message: "no rule allows this call" }], doubts };
}
