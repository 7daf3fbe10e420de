// Governs proposed calls, for every protocol and for `assess`: judge, commit, wait for approval, reply.

import { markWaiting, waiterRows } from "../approvals/waiters.ts";
import { CountersignError } from "../base/errors.ts";
import type { Contract } from "../contract/contracts.ts";
import { insertRows } from "../store/insert.ts";
import { commit, holdAgain, type RenderedReply, type ReplyDelivery, renderReply } from "./commit.ts";
import type { RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { readDraft } from "./draft.ts";
import { type Resume, replayed } from "./idempotency.ts";
import { type CallsToGovern, judgeGroups } from "./judging.ts";
import { idsOf, outcomeOf, type RequestOutcome, statusesOf } from "./outcome.ts";
import { awaitsRelease, lostRace } from "./settlement.ts";
import { awaitRelease, currentHolds, waiterOf } from "./wait.ts";

export interface Governed {
  text: string;
  outcome: RequestOutcome;
}

/** Throws the reply if it is an error. */
export function answer({ reply, outcome }: RenderedReply): Governed {
  if (reply instanceof CountersignError) throw reply;
  return { text: reply, outcome };
}

/** Gives the reply for the final state of the holds. Unlike `govern`, it returns a reply that is an error. */
export async function settle(
  deps: PipelineDeps,
  context: RequestContext,
  calls: CallsToGovern,
  delivery: ReplyDelivery,
): Promise<RenderedReply> {
  const { meters, clock } = deps;
  const { governance } = calls.contract;
  const ended = meters.stopwatch();
  const began = performance.now();
  const ruled = await judgeGroups(deps, context, calls);
  ended("judge");

  // Receipts and holds are durable before anything is answered.
  const mayWait = waiterOf(clock, context, governance, delivery.longestWait);
  const { committed, judged, waiter } = await commit(deps, context, ruled, delivery, mayWait);
  ended("commit");
  context.trace?.judged(judged, began);
  for (const { verdict } of committed.outcome.advice.calls) meters.judged(context.caller.tenant, verdict);
  if (!awaitsRelease(governance, statusesOf(committed.holds))) return committed;

  // This connection may die unnoticed, so a retry with the same key must be able to wait in its place.
  delivery.attempt?.unclaim();
  delivery.beforeWait?.();
  const released = await awaitRelease(deps, context, { decided: judged, delivery, holds: committed.holds, waiter });
  if (released) return released;

  // Nothing was released here. If another request took a call, this one needs holds of its own.
  const holds = await currentHolds(deps, context, delivery, committed.holds);
  const lost = judged.groups.flatMap((group, at) => {
    const statuses = group.calls.flatMap(({ judgement }) => holds.get(judgement.id)?.status ?? []);
    return lostRace(governance, statuses) ? at : [];
  });
  if (lost.length === 0 || context.signal.aborted) return renderReply(judged, delivery, holds);
  return holdAgain(deps, context, { judged, delivery, holds }, lost);
}

export const govern = (...given: Parameters<typeof settle>): Promise<Governed> => settle(...given).then(answer);

/**
 * Answers a retry whose idempotency key's calls were held: it waits as the first request did, and gets the calls if
 * they are approved. It writes no receipt and opens no hold. `deliveryFor` is given the first request's `content`.
 */
export function resume(
  deps: PipelineDeps,
  context: RequestContext,
  { governance }: Contract,
  deliveryFor: (content: unknown) => ReplyDelivery,
): Resume {
  return async (draft, attempt) => {
    const { decided, holds: stored, content } = readDraft(draft, governance);
    const delivery = { ...deliveryFor(content), attempt };
    let holds = await currentHolds(deps, context, delivery, stored);
    if (awaitsRelease(governance, statusesOf(holds))) {
      const waiter = waiterOf(deps.clock, context, governance);
      if (waiter) {
        await insertRows(deps.db, waiterRows(waiter, idsOf(holds)));
        await markWaiting(deps.db, context.caller.tenant, idsOf(holds), waiter);
      }
      const released = await awaitRelease(deps, context, { decided, delivery, holds, waiter });
      if (released) return { text: answer(released).text, replayed: false };
      holds = await currentHolds(deps, context, delivery, holds);
    }
    return replayed(delivery.render(outcomeOf(decided, holds)));
  };
}
