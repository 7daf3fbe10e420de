// Judges calls that were made elsewhere: the path of a chat request, less memory and the upstream.

import { writeJson } from "../json/value.ts";
import { proposalsFrom } from "../upstream/proposals.ts";
import { adviceOf, type Holds } from "./advice.ts";
import type { Exchange, Reply } from "./exchange.ts";
import { judgeChoices } from "./judging.ts";
import type { PipelineParts } from "./parts.ts";
import { scopeOf } from "./scope.ts";
import { settle } from "./settle.ts";

export async function assess(parts: PipelineParts, exchange: Exchange): Promise<Reply> {
  const ended = parts.meters.stopwatch();
  const { request, contract } = await parts.contracts.assess(
    exchange.caller,
    exchange.body,
    exchange.requireCollection,
    exchange.source.schemas,
  );
  const scope = await scopeOf(parts.collections, exchange, request);

  return parts.idempotency.once(exchange, scope, async (attempt) => {
    const began = new Date();
    if (attempt)
      attempt.erasable = { memory_ids: [], review: (key) => parts.memory.erasures.reviewReply(scope, began, key, []) };
    // The body may have come long after the key was checked.
    await exchange.confirmKey();
    ended("contract");
    const choice = { index: 0, message: {}, calls: proposalsFrom(request.tool_calls, exchange.source.text) };
    const judged = await judgeChoices(parts, exchange, contract, { scope, request, memories: [] }, [choice]);
    ended("judge");
    const render = (holds: Holds): string => writeJson(adviceOf(judged, holds));
    return settle(parts, exchange, judged, { render, attempt, rows: [] });
  });
}
