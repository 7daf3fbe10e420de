// A case: all that is needed to judge the held calls of one request again.

import type { JsonObject } from "../base/json/value.ts";
import type { Governance } from "../contract/governance.ts";
import type { Doubt } from "../judge/doubts.ts";
import type { EvaluationContext, ProposedCall } from "../judge/judge.ts";
import type { CallText } from "../receipts/digests.ts";

export interface RequestSnapshot extends Pick<EvaluationContext, "caller" | "request"> {
  /** The caller's own. A profile's are read again at release. */
  bindings: Governance["bindings"] | null;
  messages: unknown[];
  memories: string[];
  /** For each choice, the fields of its message other than the calls: text, reasoning and signatures. */
  replies: JsonObject[];
  /** For each choice that has several, its calls. */
  calls: CallText[][];
  /** By hold. */
  proposals: Record<string, { tool: ProposedCall["tool"]; doubts: Doubt[]; position: number }>;
}
