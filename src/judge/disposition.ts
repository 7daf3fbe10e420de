// Decides which calls of a choice leave, and which of the others can still be approved.

import type { Mode } from "../contract/governance.ts";
import { canBeApproved, isFrozen, isUnsound } from "./doubts.ts";
import type { Decision } from "./verdict.ts";

export type Disposition = "leaves" | "pending" | "blocked";

type CallDecision = Pick<Decision, "verdict" | "doubts">;

export function isBlocked({ verdict, doubts }: CallDecision): boolean {
  return verdict === "BLOCK" || !doubts.every(canBeApproved);
}

export function dispositionsOf(mode: Mode, calls: readonly CallDecision[]): Disposition[] {
  if (mode === "observe") return calls.map(({ doubts }) => (doubts.some(isFrozen) ? "blocked" : "leaves"));
  if (mode === "annotate") {
    return calls.map(({ doubts }) => (doubts.some(isUnsound) || doubts.some(isFrozen) ? "blocked" : "leaves"));
  }
  if (mode === "hold") return calls.map((call) => (isBlocked(call) ? "blocked" : "pending"));
  // The calls of one choice may depend on each other, so they all get one disposition.
  if (calls.every(({ verdict }) => verdict === "ACT")) return calls.map(() => "leaves");
  const disposition = calls.some(isBlocked) ? "blocked" : "pending";
  return calls.map(() => disposition);
}
