// Commits a request's receipts, holds and stored reply together. Nothing is answered before that is durable.

import type { HoldDeduplicator } from "../approvals/join.ts";
import type { HoldNotifier } from "../approvals/notifier.ts";
import { type HoldState, type NewHolds, openHolds, type Withheld } from "../approvals/open.ts";
import { isLive } from "../approvals/state-machine.ts";
import { type Waiter, waiterRows } from "../approvals/waiters.ts";
import type { CountersignError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import { RECEIPT_PREFIX, type ReceiptDetails, searchableName } from "../receipts/receipt.ts";
import type { Clock } from "../store/clock.ts";
import type { Row } from "../store/insert.ts";
import { type Decided, type Holds, idsOf, statusesOf, withholding } from "./advice.ts";
import type { RequestContext } from "./context.ts";
import { writeDraft } from "./draft.ts";
import { hasFate, openingOf, withheldOf } from "./holds.ts";
import type { Attempt, Stored } from "./idempotency.ts";
import type { Judged } from "./judging.ts";
import { isProvisional } from "./settlement.ts";

const BESIDE_DENIED = {
  code: "blocked_with_choice",
  message: "the model made it together with a call that was denied",
};

/** How the reply is made and kept, once it is known which calls are held. */
export interface Delivery {
  render(decided: Decided, holds: Holds): string | CountersignError;
  /** The JSON from which a retry can make `render` again. */
  rest?: unknown;
  attempt: Attempt | undefined;
  /** Other effects of the request. */
  rows: Row[];
  /** Called once they are durable. */
  committed?(): void;
}

export interface Committed extends Stored {
  reply: string | CountersignError;
  holds: Holds;
}

interface CommitDeps {
  ledger: Ledger;
  deduplicator: HoldDeduplicator;
  notifier: HoldNotifier;
  clock: Clock;
}

export function rendered(decided: Decided, { render, rest, attempt }: Delivery, holds: Holds): Committed {
  const { governance, choices } = decided;
  const leaves = choices.some(({ calls }) => calls.some(({ judgement }) => !withholding(holds, judgement)));
  const draft = attempt && isProvisional(governance, statusesOf(holds)) ? writeDraft(decided, holds, rest) : undefined;
  return { reply: render(decided, holds), releases: leaves && governance.mode !== "annotate", draft, holds };
}

function receiptEntry(
  { caller, requestId, traceparent }: RequestContext,
  judgement: Judgement,
  hold?: HoldState,
): Entry {
  const { tenant, principal } = caller;
  const { call, subject, verdict } = judgement;
  const own = { subject, hold_id: hold?.id ?? null, request_id: requestId, traceparent, notes: call.notes };
  return entryOf(judgement, {
    tenant,
    kind: "receipt",
    claims: { principal, withheld: hold !== undefined },
    search: { verdict, tool: searchableName(call.name), principal, policy_key: subject.policy_key ?? undefined },
    details: own satisfies Partial<ReceiptDetails>,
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

/** `waiter` is recorded if the request goes on to wait. */
export async function commit(
  { ledger, deduplicator, notifier, clock }: CommitDeps,
  context: RequestContext,
  judged: Judged,
  delivery: Delivery,
  waiter: Waiter | undefined,
): Promise<Committed> {
  const withholds = hasFate(judged, "pending") || hasFate(judged, "blocked");
  const opening = withholds ? openingOf(context.source, judged, waiter) : undefined;
  const withheld = opening ? withheldOf(judged, opening) : [];

  let committed!: Committed;
  const gather = (writes: Writes, joined: Holds): void => {
    let holds = joined;
    if (opening) {
      const waits = waiter && [...joined.values()].every(({ status }) => isLive(status)) ? waiter : undefined;
      const fresh = openHolds({ ...opening, waiter: waits }, unanswered(opening, withheld, joined), clock.now());
      holds = new Map([...joined, ...fresh.opened]);
      writes.rows.push(...fresh.rows, ...(waits ? waiterRows(waits, idsOf(holds)) : []));
    }
    for (const { calls } of judged.choices) {
      for (const { judgement } of calls) writes.entries.push(receiptEntry(context, judgement, holds.get(judgement.id)));
    }
    committed = rendered(judged, delivery, holds);
    writes.rows.push(...delivery.rows);
    if (delivery.attempt) writes.rows.push(delivery.attempt.row(committed));
  };

  if (opening?.keys) {
    await deduplicator.commit({ opening, calls: withheld, gather });
  } else {
    const writes: Writes = { entries: [], rows: [] };
    gather(writes, new Map());
    await ledger.commit(writes);
  }
  if (opening) notifier.announce(context.caller.tenant);
  delivery.committed?.();
  return committed;
}

/** Opens new holds for the choices at the positions in `lost`. A hold has its receipt's id, so they get new receipts. */
export async function holdAgain(
  { ledger, notifier, clock }: CommitDeps,
  context: RequestContext,
  { judged, delivery, holds: earlier }: { judged: Judged; delivery: Delivery; holds: Holds },
  lost: number[],
): Promise<Committed> {
  const committed = await ledger.transact(async (tx, writes) => {
    const holds = new Map(earlier);
    const choices = judged.choices.map((choice, at) => {
      if (!lost.includes(at)) return choice;
      for (const { judgement } of choice.calls) holds.delete(judgement.id);
      const calls = choice.calls.map((call) => ({
        ...call,
        judgement: { ...call.judgement, id: newId(RECEIPT_PREFIX) },
      }));
      return { ...choice, calls };
    });
    const again = { ...judged, choices };
    const opening = openingOf(context.source, again);
    const withheld = withheldOf(again, opening).filter(({ choice }) => lost.includes(choice));
    const { opened, rows } = openHolds(opening, withheld, clock.now());
    const made = rendered(again, delivery, new Map([...holds, ...opened]));
    writes.entries.push(...withheld.map(({ judgement }) => receiptEntry(context, judgement, opened.get(judgement.id))));
    writes.rows.push(...rows);
    await delivery.attempt?.replace(tx, made);
    return made;
  });
  notifier.announce(context.caller.tenant);
  return committed;
}
