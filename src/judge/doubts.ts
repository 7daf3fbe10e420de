// The gateway's own doubts about a call. No rule can lift one.

import type { DoubtCode } from "../policy/input.ts";

export interface Doubt {
  code: DoubtCode;
  message: string;
  /** On an `advice_error` that judging the call again may clear, such as a timeout or a database outage. */
  retryable?: boolean;
}

export const adviceError = (message: string, retryable = false): Doubt => ({
  code: "advice_error",
  message,
  ...(retryable && { retryable }),
});

export const isAdviceError = ({ code }: { code: string }): boolean => code === "advice_error";

/** The one doubt that is a BLOCK by itself, in every mode. No rule runs on such a call. */
export const isFrozen = ({ code }: Doubt): boolean => code === "frozen";

const UNSOUND: ReadonlySet<string> = new Set<DoubtCode>([
  "selection_violated",
  "completion_incomplete",
  "completion_filtered",
]);

/** The call is not one that the request asked for, or the model did not finish it. */
export const isUnsound = ({ code }: Doubt): boolean => UNSOUND.has(code);

/** Approval never lifts an `advice_error`, so it is of use only if a retry may clear the error. */
export function canBeApproved(doubt: Doubt): boolean {
  if (isAdviceError(doubt)) return doubt.retryable === true;
  return !isUnsound(doubt) && doubt.code !== "arguments_invalid";
}
