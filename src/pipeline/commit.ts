// Commits a request's receipts, holds, charges and stored reply together. Nothing is answered before that is durable.

import { type JoinRequest, joinHolds } from "../approvals/join.ts";
import { type HoldState, type NewHolds, openHolds, type Withheld } from "../approvals/open.ts";
import { isLive } from "../approvals/state-machine.ts";
import { type Waiter, waiterRows } from "../approvals/waiters.ts";
import type { CountersignError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { Protocol } from "../base/protocol.ts";
import type { Transcript } from "../base/transcript.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Writes } from "../receipts/ledger.ts";
import { RECEIPT_PREFIX, type ReceiptDetails, searchableName } from "../receipts/receipt.ts";
import type { Clock } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import type { Row } from "../store/insert.ts";
import { chargeBudgets, hasCharges, judgementsOf } from "./budgets.ts";
import type { RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { writeDraft } from "./draft.ts";
import { newHoldsOf, withheldOf } from "./holds.ts";
import type { IdempotentAttempt, StoredReply } from "./idempotency.ts";
import { hasDisposition, type Judged } from "./judging.ts";
import { type Decided, type Holds, idsOf, outcomeOf, type Render, type RequestOutcome, statusesOf } from "./outcome.ts";
import { isRefusal } from "./recovery.ts";
import { isProvisional } from "./settlement.ts";

const BESIDE_DENIED = {
  code: "blocked_with_choice",
  message: "the model made it together with a call that was denied",
};

/** How the reply is made and kept, once it is known which calls are held. */
export interface ReplyDelivery {
  render: Render;
  /** The JSON from which a retry with the same idempotency key can make `render` again. */
  content?: unknown;
  attempt?: IdempotentAttempt | undefined;
  /** A refusal may not be the last word, so it is stored under the idempotency key in a form that can be replaced. */
  mayRetry?: boolean;
  /** An earlier attempt of this request has been stored under the key. */
  replaces?: boolean;
  /** Set if the reply carries the calls themselves. Otherwise the caller has its own copy, and must redeem an edit. */
  carriedBy?: Protocol;
  /** In seconds. Default: that of a request that is not streamed. */
  longestWait?: number;
  /** Called before the request waits for a person. */
  beforeWait?: (() => void) | undefined;
  /** Set if the gateway keeps the session's history, which may have grown since a hold stored it. A release reads this. */
  history?: Transcript;
  /** Runs in the transaction of a release, which is undone if the request has been aborted by its end. */
  duringRelease?: ((tx: Db) => Promise<void>) | undefined;
  /** Other effects of the request, which commit with its receipts. */
  rows?: Row[];
  /** Effects that depend on which calls leave. They commit with the receipts, and again with a release. */
  rowsFor?(outcome: RequestOutcome): Row[];
  /** Called once the receipts are durable. */
  committed?: (() => void) | undefined;
}

/** A reply for one state of the holds. */
export interface RenderedReply extends StoredReply {
  reply: string | CountersignError;
  outcome: RequestOutcome;
  holds: Holds;
}

export function renderReply(
  decided: Decided,
  { render, content, attempt, mayRetry }: ReplyDelivery,
  holds: Holds,
): RenderedReply {
  const { governance } = decided;
  const outcome = outcomeOf(decided, holds);
  const releases = governance.mode !== "annotate" && outcome.groups.some(({ calls }) => calls.length > 0);
  const provisional = attempt && (isProvisional(governance, statusesOf(holds)) || (mayRetry && isRefusal(outcome)));
  const draft = provisional ? writeDraft(decided, holds, content) : undefined;
  return { reply: render(outcome), releases, draft, outcome, holds };
}

function receiptEntry(
  clock: Clock,
  { caller, requestId, receivedAt, traceparent }: RequestContext,
  { protocol, attribution }: Judged,
  judgement: Judgement,
  hold: HoldState | undefined,
): Entry {
  const { tenant, principal } = caller;
  const { call, subject, verdict, observed } = judgement;
  const own = {
    protocol: protocol.name,
    subject,
    hold_id: hold?.id ?? null,
    request_id: requestId,
    requested_at: subject.user_id === null ? undefined : clock.at(receivedAt).getTime(),
    traceparent,
    notes: call.notes,
  };
  return entryOf(judgement, {
    tenant,
    kind: "receipt",
    claims: {
      principal,
      withheld: hold !== undefined,
      observed: observed && !hold ? true : undefined,
      reuse_of: hold?.reuse_of ?? undefined,
    },
    search: {
      verdict,
      tool: searchableName(call.name),
      principal,
      policy_key: subject.policy_key ?? undefined,
      ...attribution,
    },
    details: Object.assign(own satisfies Partial<ReceiptDetails>, observed && { observed }),
  });
}

/** The calls that need a new hold. Where calls are held together, a denied one blocks the others. */
function unanswered({ together }: NewHolds, withheld: Withheld[], joined: Holds): Withheld[] {
  const denied = withheld.filter(({ judgement }) => joined.get(judgement.id)?.status === "denied");
  const refused = new Set(together ? denied.map(({ choice }) => choice) : []);
  return withheld
    .filter(({ judgement }) => !joined.has(judgement.id))
    .map((call) => {
      if (!refused.has(call.choice)) return call;
      const judgement = { ...call.judgement, reasons: [BESIDE_DENIED, ...call.judgement.reasons] };
      return { ...call, judgement, status: "blocked" };
    });
}

/** What a request commits, once its verdicts are final. */
interface Plan {
  judged: Judged;
  waiter: Waiter | undefined;
  withholds: boolean;
  /** Set if earlier holds may answer its calls. */
  join: JoinRequest | undefined;
  gather: JoinRequest["gather"];
  /** Set by `gather`. */
  reply?: RenderedReply;
}

function planOf(
  clock: Clock,
  context: RequestContext,
  judged: Judged,
  delivery: ReplyDelivery,
  mayWait: Waiter | undefined,
): Plan {
  const waiter = hasDisposition(judged, "blocked") ? undefined : mayWait;
  const withholds = hasDisposition(judged, "pending") || hasDisposition(judged, "blocked");
  const newHolds = withholds ? newHoldsOf(context.source, judged, waiter) : undefined;
  const withheld = newHolds ? withheldOf(judged, newHolds) : [];

  const gather = (writes: Writes, joined: Holds): void => {
    let holds = joined;
    if (newHolds) {
      const waits = waiter && [...joined.values()].every(({ status }) => isLive(status)) ? waiter : undefined;
      const fresh = openHolds({ ...newHolds, waiter: waits }, unanswered(newHolds, withheld, joined), clock.now());
      holds = new Map([...joined, ...fresh.opened]);
      writes.rows.push(...fresh.rows, ...(waits ? waiterRows(waits, idsOf(holds)) : []));
    }
    for (const { calls } of judged.groups) {
      for (const { judgement } of calls)
        writes.entries.push(receiptEntry(clock, context, judged, judgement, holds.get(judgement.id)));
    }
    plan.reply = renderReply(judged, delivery, holds);
    writes.rows.push(...(delivery.rows ?? []), ...(delivery.rowsFor?.(plan.reply.outcome) ?? []));
    if (delivery.attempt && !delivery.replaces) writes.rows.push(delivery.attempt.row(plan.reply));
  };
  const join = newHolds?.keys && { newHolds, calls: withheld, gather };
  const plan: Plan = { judged, waiter, withholds, join, gather };
  return plan;
}

async function commitPlan({ ledger, deduplicator }: PipelineDeps, plan: Plan): Promise<Plan> {
  if (plan.join) {
    await deduplicator.commit(plan.join);
  } else {
    const writes: Writes = { entries: [], rows: [] };
    plan.gather(writes, new Map());
    await ledger.commit(writes);
  }
  return plan;
}

/** The verdicts are settled under the counters' locks, and calls that leave are charged with their receipts. */
async function commitCharged(deps: PipelineDeps, judged: Judged, planFor: (judged: Judged) => Plan): Promise<Plan> {
  const judgements = judgementsOf(judged);
  // One choice may be charged while another joins a hold.
  const alone = judged.groups.length > 1;
  const plan = await deps.budgets.transact({
    tenant: judged.evaluation.caller.tenant,
    charges: judgements.flatMap(({ charges }) => charges ?? []),
    size: judgements.reduce((sum, { input }) => sum + (input?.length ?? 0), 0),
    alone,
    async work(counters, tx, writes) {
      const plan = planFor(chargeBudgets(judged, counters));
      if (!plan.join) plan.gather(writes, new Map());
      else if (alone) await joinHolds(tx, writes, [plan.join]);
      return plan;
    },
  });
  // A lone choice that may join a hold was charged nothing, and its release checks again.
  return plan.reply ? plan : commitPlan(deps, plan);
}

/** Answers with the verdicts that the budgets left, and with `mayWait` if it was recorded for the request to wait. */
export async function commit(
  deps: PipelineDeps,
  context: RequestContext,
  ruled: Judged,
  delivery: ReplyDelivery,
  mayWait: Waiter | undefined,
): Promise<{ committed: RenderedReply } & Pick<Plan, "judged" | "waiter">> {
  const planFor = (judged: Judged): Plan => planOf(deps.clock, context, judged, delivery, mayWait);
  const plan = await (hasCharges(ruled) ? commitCharged(deps, ruled, planFor) : commitPlan(deps, planFor(ruled)));
  const committed = plan.reply as RenderedReply;
  if (plan.withholds) deps.notifier.announce(context.caller.tenant);
  if (delivery.replaces) await delivery.attempt?.replace(deps.db, committed);
  delivery.committed?.();
  return { committed, judged: plan.judged, waiter: plan.waiter };
}

/** Opens new holds for the groups at the positions in `lost`. A hold has its receipt's id, so they get new receipts. */
export async function holdAgain(
  { ledger, notifier, clock }: PipelineDeps,
  context: RequestContext,
  { judged, delivery, holds: earlier }: { judged: Judged; delivery: ReplyDelivery; holds: Holds },
  lost: number[],
): Promise<RenderedReply> {
  const committed = await ledger.transactIn(`releases ${context.caller.tenant}`, async (tx, writes) => {
    const holds = new Map(earlier);
    const groups = judged.groups.map((choice, at) => {
      if (!lost.includes(at)) return choice;
      for (const { judgement } of choice.calls) holds.delete(judgement.id);
      const calls = choice.calls.map((call) => ({
        ...call,
        judgement: { ...call.judgement, id: newId(RECEIPT_PREFIX) },
      }));
      return { ...choice, calls };
    });
    const again = { ...judged, groups };
    const newHolds = newHoldsOf(context.source, again);
    const withheld = withheldOf(again, newHolds).filter(({ choice }) => lost.includes(choice));
    const { opened, rows } = openHolds(newHolds, withheld, clock.now());
    const made = renderReply(again, delivery, new Map([...holds, ...opened]));
    writes.entries.push(
      ...withheld.map(({ judgement }) => receiptEntry(clock, context, judged, judgement, opened.get(judgement.id))),
    );
    writes.rows.push(...rows);
    await delivery.attempt?.replace(tx, made);
    return made;
  });
  notifier.announce(context.caller.tenant);
  return committed;
}
