// The decisions at the end of a governed request: whether it waits, may take its calls, or has lost them.

import { isLive, type Status } from "../approvals/state-machine.ts";
import { CountersignError } from "../base/errors.ts";
import type { Governance } from "../contract/governance.ts";

type Settings = Pick<Governance, "mode" | "wait_seconds">;

/** Whether a request goes on to release its holds, which leave all together or not at all. */
export function awaitsRelease({ mode, wait_seconds }: Settings, statuses: Status[]): boolean {
  if (statuses.length === 0) return false;
  if (wait_seconds > 0) return statuses.every(isLive);
  return mode === "enforce" && statuses.every((status) => status === "approved");
}

/** Whether a retry with the same `Idempotency-Key` must look at the holds again, and not replay the reply. */
export function isProvisional({ mode, wait_seconds }: Settings, statuses: Status[]): boolean {
  return (mode === "enforce" || wait_seconds > 0) && statuses.some(isLive);
}

/** Whether another request took a call of this choice, which then needs holds of its own. Only `enforce` shares any. */
export function lostRace({ mode }: Settings, statuses: Status[]): boolean {
  return mode === "enforce" && statuses.includes("released");
}

/** Undoes a release, because a request that arrived later now waits for the same call. */
export class Superseded extends Error {}

/** Undoes a release, because the reply cannot carry the call that an approver edited. */
export class EditNotCarried extends Error {}

/** What a request does when its release fails. `hangUp` is the error with which its caller left, if it did. */
export function afterFailedRelease(error: unknown, hangUp: unknown, timeLeft: boolean): "wait" | "reply" | "fail" {
  const code = error instanceof CountersignError && error.code;
  if (error === hangUp || error instanceof EditNotCarried || code === "judgement_failed") return "reply";
  if (code !== "invalid_state" && !(error instanceof Superseded)) return "fail";
  // The holds' new state says whether there is still something to wait for.
  return timeLeft ? "wait" : "reply";
}
