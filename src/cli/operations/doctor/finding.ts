// What one check of `countersign doctor` found.

import { messageOf } from "../../../base/errors.ts";

export interface CheckResult {
  check: string;
  status: "ok" | "warning" | "failed";
  message: string;
  /** Null when all is well, or when the message says what to do. */
  fix: string | null;
}

export type Result = Omit<CheckResult, "check">;

export const ok = (message: string): Result => ({ status: "ok", message, fix: null });
export const warning = (message: string, fix: string): Result => ({ status: "warning", message, fix });
export const failed = (why: unknown, fix: string | null = null): Result => ({
  status: "failed",
  message: messageOf(why),
  fix,
});
