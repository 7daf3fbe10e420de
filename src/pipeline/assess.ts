// Judges calls that were made elsewhere: the path of a chat request, less memory and the upstream.

import { writeJson } from "../base/json/value.ts";
import { proposalsFrom } from "../protocols/chat/reply.ts";
import { adviceOf, type Decided, type Holds } from "./advice.ts";
import type { PipelineReply, RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { resumption, settle } from "./govern.ts";
import type { Attempt } from "./idempotency.ts";
import { judgeChoices } from "./judging.ts";
import { scopeOf } from "./scope.ts";

const render = (decided: Decided, holds: Holds): string => writeJson(adviceOf(decided, holds));

export async function assess(deps: PipelineDeps, context: RequestContext): Promise<PipelineReply> {
  const ended = deps.meters.stopwatch();
  const { request, contract } = await deps.contracts.assess(
    context.caller,
    context.body,
    context.requireCollection,
    context.source.schemas,
  );
  const scope = await scopeOf(deps.collections, context, request);

  const run = async (attempt: Attempt | undefined): Promise<string> => {
    const began = new Date();
    if (attempt)
      attempt.erasable = { memory_ids: [], review: (key) => deps.memory.erasures.reviewReply(scope, began, key, []) };
    // The body may have come long after the key was checked.
    await context.confirmKey();
    ended("contract");
    const choice = { index: 0, message: {}, calls: proposalsFrom(request.tool_calls, context.source.text) };
    const judged = await judgeChoices(deps, context, contract, { scope, request, memories: [] }, [choice]);
    ended("judge");
    return settle(deps, context, judged, { render, attempt, rows: [] });
  };
  const resume = resumption(deps, context, contract.governance, () => render);
  return deps.idempotency.once(context, scope, run, resume);
}
