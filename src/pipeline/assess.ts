// Judges calls that were made elsewhere: the path of a chat request, less memory and the upstream.

import { writeJson } from "../base/json/value.ts";
import { proposalsFrom } from "../protocols/chat/reply.ts";
import { adviceOf, type Decided, type Holds } from "./advice.ts";
import type { Exchange, Reply } from "./context.ts";
import { resumption, settle } from "./govern.ts";
import type { Attempt } from "./idempotency.ts";
import { judgeChoices } from "./judging.ts";
import type { PipelineParts } from "./parts.ts";
import { scopeOf } from "./scope.ts";

const render = (decided: Decided, holds: Holds): string => writeJson(adviceOf(decided, holds));

export async function assess(parts: PipelineParts, exchange: Exchange): Promise<Reply> {
  const ended = parts.meters.stopwatch();
  const { request, contract } = await parts.contracts.assess(
    exchange.caller,
    exchange.body,
    exchange.requireCollection,
    exchange.source.schemas,
  );
  const scope = await scopeOf(parts.collections, exchange, request);

  const run = async (attempt: Attempt | undefined): Promise<string> => {
    const began = new Date();
    if (attempt)
      attempt.erasable = { memory_ids: [], review: (key) => parts.memory.erasures.reviewReply(scope, began, key, []) };
    // The body may have come long after the key was checked.
    await exchange.confirmKey();
    ended("contract");
    const choice = { index: 0, message: {}, calls: proposalsFrom(request.tool_calls, exchange.source.text) };
    const judged = await judgeChoices(parts, exchange, contract, { scope, request, memories: [] }, [choice]);
    ended("judge");
    return settle(parts, exchange, judged, { render, attempt, rows: [] });
  };
  const resume = resumption(parts, exchange, contract.governance, () => render);
  return parts.idempotency.once(exchange, scope, run, resume);
}
