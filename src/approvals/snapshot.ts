// All that is needed to judge the held calls of one request again. It is a row of the table `cases`, whose JSON also
// has the request's own conversation fields, as they were sent.

import type { CallText } from "../base/calls.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Governance } from "../contract/governance.ts";
import type { Doubt } from "../judge/doubts.ts";
import type { EvaluationContext, ProposedCall } from "../judge/judge.ts";

export interface RequestSnapshot extends Pick<EvaluationContext, "caller" | "request"> {
  /** The caller's own. A profile's are read again at release. */
  bindings: Governance["bindings"] | null;
  memories: string[];
  /** For each group of calls, its `reasoning`. */
  replies: JsonObject[];
  /** For each group that has several, its calls. */
  calls: CallText[][];
  /** By hold. */
  proposals: Record<string, { tool: ProposedCall["tool"]; doubts: Doubt[]; position: number }>;
}
