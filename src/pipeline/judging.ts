// The judge's stage: every call of every group gets a judgement and a disposition.

import type { CallGroup } from "../base/calls.ts";
import { CountersignError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { CallRequest, Protocol } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Contract } from "../contract/contracts.ts";
import type { Governance } from "../contract/governance.ts";
import { type Disposition, dispositionsOf } from "../judge/disposition.ts";
import type { Doubt } from "../judge/doubts.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { InputSizeLimit } from "../judge/input-size.ts";
import type { EvaluationContext, ProposedCall } from "../judge/judge.ts";
import type { Judgement } from "../judge/judgement.ts";
import { observedCall } from "../judge/observed.ts";
import { type ChoiceReport, COMPLETION_DOUBTS, checkSelection } from "../judge/selection.ts";
import { RECEIPT_PREFIX } from "../receipts/receipt.ts";
import type { RequestContext, RequestScope } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { type Reuse, reuseOf } from "./reuse.ts";
import { type Attribution, attributionOf, sentSession } from "./session.ts";

/** Calls to govern, with the request in which they were made. Its conversation is read from the context's body. */
export interface CallsToGovern {
  protocol: Protocol;
  request: CallRequest;
  contract: Contract;
  scope: RequestScope;
  /** The texts that memory added to the prompt. */
  memories: string[];
  groups: CallGroup[];
  /** They apply to every call. */
  doubts?: Doubt[];
}

export interface JudgedGroup extends Pick<CallGroup, "index" | "text" | "reasoning"> {
  report: ChoiceReport | undefined;
  calls: { proposal: ProposedCall; judgement: Judgement; disposition: Disposition }[];
}

export interface Judged extends Pick<CallsToGovern, "protocol" | "request" | "memories"> {
  governance: Governance;
  evaluation: EvaluationContext;
  attribution: Attribution;
  /** Set if a call of it may be covered by a standing approval, or give one. */
  reuse?: Reuse | undefined;
  groups: JudgedGroup[];
}

export const hasDisposition = ({ groups }: Judged, wanted: Disposition): boolean =>
  groups.some(({ calls }) => calls.some(({ disposition }) => disposition === wanted));

function evaluationOf(
  { caller, body, reserve, weight }: RequestContext,
  { protocol, request, contract: { governance }, scope, memories }: CallsToGovern,
  limits: Limits,
): EvaluationContext {
  const transcript = () => protocol.transcript(body as JsonObject);
  return {
    caller: { tenant: caller.tenant, principal: caller.principal, groups: caller.groups, profile: caller.profile },
    request: {
      collection_id: scope.collection_id,
      user_id: scope.user_id,
      session_id: sentSession(request),
      model: request.model,
      metadata: request.metadata,
    },
    governance,
    conversation: new Conversation({ transcript, memories, markers: governance.markers }, limits),
    inputLimit: new InputSizeLimit(limits, reserve),
    weight: weight(),
    fresh: false,
  };
}

/** Fails only when all have ended, so that a refused request keeps its share of the heap while it still uses it. */
function allEnded<T>(work: Promise<T>[]): Promise<T[]> {
  return Promise.all(work).catch(async (error: unknown) => {
    await Promise.allSettled(work);
    throw error;
  });
}

export async function judgeGroups(
  { db, judge, clock, settings: { limits } }: PipelineDeps,
  context: RequestContext,
  given: CallsToGovern,
): Promise<Judged> {
  const { protocol, request, memories, groups } = given;
  const { governance, selection } = given.contract;
  if (groups.reduce((sum, { calls }) => sum + calls.length, 0) > limits.calls) {
    const message = `There are more than ${limits.calls} calls to judge (limits.calls).`;
    throw new CountersignError(groups[0]?.completion ? "upstream_failed" : "limit_exceeded", message);
  }
  const evaluation = evaluationOf(context, given, limits);

  const judgeGroup = async ({ index, text, reasoning, calls, completion }: CallGroup): Promise<JudgedGroup> => {
    const selected = checkSelection(selection, calls);
    const proposals = calls.map((call, at) => ({
      id: newId(RECEIPT_PREFIX),
      call,
      others: calls.toSpliced(at, 1),
      tool: selection.tools.get(call.tool ?? call.name),
      doubts: [
        ...(given.doubts ?? []),
        ...(selected.doubts[at] ?? []),
        ...(completion ? COMPLETION_DOUBTS[completion.status] : []),
      ],
    }));
    const judgements = await allEnded(proposals.map((proposal) => judge.judge(evaluation, proposal)));
    for (const [at, judgement] of governance.mode === "observe" ? judgements.entries() : []) {
      judgement.observed = observedCall(evaluation, proposals[at] as ProposedCall, { index, selection, limits });
    }
    const dispositions = dispositionsOf(governance.mode, judgements);
    return {
      index,
      text,
      reasoning,
      report: completion && {
        index,
        provider_finish_reason: completion.reason ?? null,
        selection_contract: selected.contract,
        completion_contract: { status: completion.status },
      },
      calls: judgements.map((judgement, at) => ({
        judgement,
        proposal: proposals[at] as ProposedCall,
        disposition: dispositions[at] as Disposition,
      })),
    };
  };
  const attribution = attributionOf(context.caller, request, clock.now());
  const judged: Judged = {
    protocol,
    request,
    memories,
    governance,
    evaluation,
    attribution,
    groups: await allEnded(groups.map(judgeGroup)),
  };
  if (evaluation.request.session_id !== null) judged.reuse = await reuseOf(db, judged);
  return judged;
}
