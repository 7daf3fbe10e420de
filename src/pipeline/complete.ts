// The path of a request, once the door has authenticated it:
//
//   contract (422) → memory → upstream → judge → commit receipts → reply

import type { JsonObject } from "../base/json/value.ts";
import type { Exchange, Reply } from "./context.ts";
import { generate } from "./generate.ts";
import type { Attempt } from "./idempotency.ts";
import { choicesOf, judgeChoices } from "./judging.ts";
import type { PipelineParts } from "./parts.ts";
import { recall } from "./recall.ts";
import { replyGoverned, replyUngoverned, resumeGoverned } from "./reply.ts";
import { scopeOf } from "./scope.ts";

export async function chat(parts: PipelineParts, exchange: Exchange): Promise<Reply> {
  const { caller, body, requireCollection, source } = exchange;
  const ended = parts.meters.stopwatch();
  const { request, contract } = await parts.contracts.chat(caller, body, requireCollection, source.schemas);
  const scope = await scopeOf(parts.collections, exchange, request);
  const plan = parts.upstream.plan(body as JsonObject, request.strict_model);

  const run = async (attempt: Attempt | undefined): Promise<string> => {
    ended("contract");
    const { messages, memories, erasable, finish } = await recall(parts, scope, request, contract?.governance.markers);
    if (attempt) attempt.erasable = erasable;
    ended("memory");
    const generated = await generate(parts, exchange, { plan, contract, messages, attempt });
    // A key that was revoked meanwhile opens no hold, and adds nothing to memory.
    await exchange.confirmKey();
    ended("upstream");
    if (!contract) return replyUngoverned(parts, generated, finish(generated.answer));

    const choices = choicesOf(generated.answer, request);
    const judged = await judgeChoices(parts, exchange, contract, { scope, request, memories }, choices);
    ended("judge");
    return replyGoverned(parts, exchange, { contract, judged }, generated, finish(generated.answer));
  };
  const resume = contract && resumeGoverned(parts, exchange, contract);
  const { text, replayed } = await parts.idempotency.once(exchange, scope, run, resume);
  return { text, replayed, streamed: request.stream };
}
