// The gateway's own doubts about a call. No rule can lift one.

import type { DoubtCode } from "../policy/input.ts";

export interface Doubt {
  code: DoubtCode;
  message: string;
}

export const adviceError = (message: string): Doubt => ({ code: "advice_error", message });

export const isAdviceError = ({ code }: Doubt): boolean => code === "advice_error";

const UNSOUND: ReadonlySet<string> = new Set<DoubtCode>([
  "selection_violated",
  "completion_incomplete",
  "completion_filtered",
]);

/** The call is not one that the request asked for, or the model did not finish it. */
export const isUnsound = ({ code }: Doubt): boolean => UNSOUND.has(code);

export const canBeApproved = (doubt: Doubt): boolean => !isUnsound(doubt) && doubt.code !== "arguments_invalid";
