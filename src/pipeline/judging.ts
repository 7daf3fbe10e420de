// The judge's stage: every call of every choice gets a judgement and a fate.

import { CountersignError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Contract } from "../contract/contracts.ts";
import type { Governance } from "../contract/governance.ts";
import { type Disposition, dispositionsOf } from "../judge/disposition.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { InputSizeLimit } from "../judge/input-size.ts";
import type { EvaluationContext, Judge, ProposedCall } from "../judge/judge.ts";
import type { Judgement } from "../judge/judgement.ts";
import {
  type ChoiceReport,
  COMPLETION_DOUBTS,
  type CompletionStatus,
  checkSelection,
  completionStatus,
  type ToolCall,
} from "../judge/selection.ts";
import { proposalsOf, writtenIn } from "../protocols/chat/reply.ts";
import { reachedTokenCap } from "../protocols/chat/token-cap.ts";
import { readTranscript } from "../protocols/chat/transcript.ts";
import { RECEIPT_PREFIX } from "../receipts/receipt.ts";
import type { Answer } from "../upstream/answer.ts";
import type { RequestContext } from "./context.ts";
import type { RequestScope } from "./scope.ts";

export interface Choice {
  index: number;
  /** The provider's message. */
  message: JsonObject;
  calls: ToolCall[];
  /** Absent for calls that were made elsewhere. */
  completion?: { finish_reason: unknown; status: CompletionStatus };
}

export interface JudgedChoice extends Pick<Choice, "index" | "message"> {
  report: ChoiceReport | undefined;
  calls: { proposal: ProposedCall; judgement: Judgement; disposition: Disposition }[];
}

/** What the caller sent, and what memory added to it. */
export interface Asked {
  scope: RequestScope;
  request: { model?: string; session_id?: string; agent_id?: string; messages?: unknown[]; metadata?: unknown };
  memories: string[];
}

export interface Judged {
  asked: Asked;
  governance: Governance;
  evaluation: EvaluationContext;
  choices: JudgedChoice[];
}

export function choicesOf(answer: Answer, body: JsonObject): Choice[] {
  const choices = proposalsOf(answer);
  const reachedCap = reachedTokenCap(body, answer.completion.usage, choices, writtenIn);
  return choices.map(({ index, message, calls, finish_reason }, at) => {
    return {
      index,
      message,
      calls,
      completion: { finish_reason, status: completionStatus(finish_reason, reachedCap[at] === true) },
    };
  });
}

function situationOf(
  { caller, reserve }: RequestContext,
  governance: Governance,
  asked: Asked,
  limits: Limits,
): EvaluationContext {
  const { scope, request, memories } = asked;
  const transcript = () => readTranscript(request.messages ?? []);
  return {
    caller: { tenant: caller.tenant, principal: caller.principal, groups: caller.groups, profile: caller.profile },
    request: {
      collection_id: scope.collection_id,
      user_id: scope.user_id,
      session_id: request.session_id ?? null,
      model: request.model ?? null,
      metadata: isObject(request.metadata) ? request.metadata : {},
    },
    governance,
    conversation: new Conversation({ transcript, memories, markers: governance.markers }, limits),
    inputLimit: new InputSizeLimit(limits, reserve),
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

export async function judgeChoices(
  { judge, settings: { limits } }: { judge: Judge; settings: { limits: Limits } },
  context: RequestContext,
  { governance, selection }: Contract,
  asked: Asked,
  choices: Choice[],
): Promise<Judged> {
  if (choices.reduce((sum, { calls }) => sum + calls.length, 0) > limits.calls) {
    const message = `There are more than ${limits.calls} calls to judge (limits.calls).`;
    throw new CountersignError(choices[0]?.completion ? "upstream_failed" : "limit_exceeded", message);
  }
  const evaluation = situationOf(context, governance, asked, limits);

  const judgeChoice = async ({ index, message, calls, completion }: Choice): Promise<JudgedChoice> => {
    const selected = checkSelection(selection, calls);
    const proposals = calls.map((call, at) => ({
      id: newId(RECEIPT_PREFIX),
      call,
      others: calls.toSpliced(at, 1),
      tool: selection.tools.get(call.name),
      doubts: [...(selected.doubts[at] ?? []), ...(completion ? COMPLETION_DOUBTS[completion.status] : [])],
    }));
    const judgements = await allEnded(proposals.map((proposal) => judge.judge(evaluation, proposal)));
    const dispositions = dispositionsOf(governance.mode, judgements);
    return {
      index,
      message,
      report: completion && {
        index,
        provider_finish_reason: completion.finish_reason ?? null,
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
  return { asked, governance, evaluation, choices: await allEnded(choices.map(judgeChoice)) };
}
