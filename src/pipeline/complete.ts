// The path of a request, once the door has authenticated it:
//
//   contract (422) → memory → upstream → judge → commit receipts → reply

import type { JsonObject } from "../base/json/value.ts";
import type { PipelineReply, RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { generate } from "./generate.ts";
import type { Attempt } from "./idempotency.ts";
import { choicesOf, judgeChoices } from "./judging.ts";
import { recall } from "./recall.ts";
import { replyGoverned, replyUngoverned, resumeGoverned } from "./reply.ts";
import { scopeOf } from "./scope.ts";

export async function chat(deps: PipelineDeps, context: RequestContext): Promise<PipelineReply> {
  const { caller, body, requireCollection, source } = context;
  const ended = deps.meters.stopwatch();
  const { request, contract } = await deps.contracts.chat(caller, body, requireCollection, source.schemas);
  const scope = await scopeOf(deps.collections, context, request);
  const plan = deps.upstream.plan(body as JsonObject, request.strict_model);

  const run = async (attempt: Attempt | undefined): Promise<string> => {
    ended("contract");
    const { messages, memories, erasable, finish } = await recall(deps, scope, request, contract?.governance.markers);
    if (attempt) attempt.erasable = erasable;
    ended("memory");
    const generated = await generate(deps, context, { plan, contract, messages, attempt });
    // A key that was revoked meanwhile opens no hold, and adds nothing to memory.
    await context.confirmKey();
    ended("upstream");
    if (!contract) return replyUngoverned(deps, generated, finish(generated.answer));

    const choices = choicesOf(generated.answer, request);
    const judged = await judgeChoices(deps, context, contract, { scope, request, memories }, choices);
    ended("judge");
    return replyGoverned(deps, context, { contract, judged }, generated, finish(generated.answer));
  };
  const resume = contract && resumeGoverned(deps, context, contract);
  const { text, replayed } = await deps.idempotency.once(context, scope, run, resume);
  return { text, replayed, streamed: request.stream };
}
