// What an observed call's receipt keeps besides its input, so that it can be judged again under another profile.

import type { ToolSelection } from "../base/calls.ts";
import { CountersignError } from "../base/errors.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Markers } from "../base/settings/profiles.ts";
import { readArguments } from "./arguments.ts";
import type { Trace } from "./facts/sources.ts";
import { valuesToTrace } from "./guard.ts";
import type { EvaluationContext, ProposedCall } from "./judge.ts";

export interface ObservedCall extends Pick<ProposedCall, "doubts"> {
  profile: string | undefined;
  /** The calls of one request with the same index were made together. */
  group: { index: number; size: number };
  kind: string;
  /** Null if the request did not supply it. */
  tool: { schema?: string | undefined } | null;
  /** The types of the request's hosted tools. */
  hosted: string[];
  /** Those by which the facts were drawn. */
  markers: Markers | undefined;
  /** Of every value that the guard could ask about, whichever arguments are targets. Null past a limit. */
  traces: Trace[] | null;
}

function tracesOf(
  { governance, conversation }: EvaluationContext,
  proposal: ProposedCall,
  limits: Limits,
): Trace[] | null {
  const args = readArguments(proposal.call.arguments, limits).value ?? {};
  const source = { governance, schemas: [proposal.tool?.schema] };
  try {
    const values = [[], Object.keys(args)].flatMap(
      (targets) => valuesToTrace(source, args, targets, true).values ?? [],
    );
    return conversation.traces(values);
  } catch (error) {
    if (error instanceof CountersignError) return null;
    throw error;
  }
}

export function observedCall(
  evaluation: EvaluationContext,
  proposal: ProposedCall,
  { index, selection, limits }: { index: number; selection: ToolSelection; limits: Limits },
): ObservedCall {
  const { call, tool, doubts, others } = proposal;
  return {
    profile: evaluation.governance.name,
    group: { index, size: others.length + 1 },
    kind: call.kind,
    tool: tool ? { schema: tool.schema } : null,
    doubts,
    hosted: [...new Set(selection.hosted?.map(({ type }) => type))],
    markers: evaluation.governance.markers,
    traces: tracesOf(evaluation, proposal, limits),
  };
}
