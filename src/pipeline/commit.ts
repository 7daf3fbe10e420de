// Commits a request's receipts, holds and stored reply together. Nothing is answered before that is durable.

import type { Changes } from "../approvals/changes.ts";
import type { Joins } from "../approvals/join.ts";
import { type HoldState, openHolds } from "../approvals/open.ts";
import type { CountersignError } from "../errors.ts";
import { entryOf, type Judgement } from "../judge/judgement.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import { type ReceiptDetails, searchableName } from "../receipts/receipt.ts";
import type { Clock } from "../store/clock.ts";
import type { Row } from "../store/insert.ts";
import { type Holds, withholding } from "./advice.ts";
import type { Exchange } from "./exchange.ts";
import type { Attempt, Stored } from "./idempotency.ts";
import type { Judged } from "./judging.ts";
import { openingOf, withheldOf } from "./opening.ts";

/** How the reply is made and kept, once it is known which calls are held. */
export interface Delivery {
  render(holds: Holds): string | CountersignError;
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

export function rendered({ governance, choices }: Judged, { render }: Delivery, holds: Holds): Committed {
  const leaves = choices.some(({ calls }) => calls.some(({ judgement }) => !withholding(holds, judgement)));
  return { reply: render(holds), releases: leaves && governance.mode !== "annotate", holds };
}

function receiptEntry({ caller, requestId, traceparent }: Exchange, judgement: Judgement, hold?: HoldState): Entry {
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

export async function commit(
  { ledger, joins, changes, clock }: { ledger: Ledger; joins: Joins; changes: Changes; clock: Clock },
  exchange: Exchange,
  judged: Judged,
  delivery: Delivery,
  waitingUntil: Date | null,
): Promise<Committed> {
  const withheld = withheldOf(judged);
  const opening = withheld.length > 0 ? openingOf(exchange.source, judged, waitingUntil) : undefined;

  let committed!: Committed;
  const gather = (writes: Writes, joined: Holds): void => {
    const fresh =
      opening &&
      openHolds(
        opening,
        withheld.filter(({ judgement }) => !joined.has(judgement.id)),
        clock.now(),
      );
    const holds = fresh ? new Map([...joined, ...fresh.opened]) : joined;
    for (const { calls } of judged.choices) {
      for (const { judgement } of calls)
        writes.entries.push(receiptEntry(exchange, judgement, holds.get(judgement.id)));
    }
    committed = rendered(judged, delivery, holds);
    writes.rows.push(...(fresh?.rows ?? []), ...delivery.rows);
    if (delivery.attempt) writes.rows.push(delivery.attempt.row(committed));
  };

  if (opening && withheld.some(({ join_key }) => join_key !== null)) {
    await joins.commit({ opening, calls: withheld, gather });
  } else {
    const writes: Writes = { entries: [], rows: [] };
    gather(writes, new Map());
    await ledger.commit(writes);
  }
  if (opening) changes.announce(exchange.caller.tenant);
  delivery.committed?.();
  return committed;
}
