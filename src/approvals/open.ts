// Opens holds for withheld calls.

import { newId } from "../base/ids.ts";
import { withFields } from "../base/json/members.ts";
import type { ProtocolName } from "../base/protocol.ts";
import { shortenedSafely } from "../base/secrets.ts";
import type { Reason } from "../base/verdict.ts";
import type { ProposedCall } from "../judge/judge.ts";
import type { Judgement } from "../judge/judgement.ts";
import { searchableName } from "../receipts/receipt.ts";
import { secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { splitText } from "../store/parts.ts";
import { cases, holds } from "../store/schema/approvals.ts";
import { eventRow } from "./events.ts";
import { type ConversationKeys, type JoinBasis, WITH_OTHERS } from "./matching.ts";
import {
  type BareHold,
  fromStoredCall,
  type HeldCall,
  type StoredHold,
  toStoredCall,
  voterGroups,
  withEdits,
} from "./rows.ts";
import type { RequestSnapshot } from "./snapshot.ts";
import { type Status, statusOf } from "./state-machine.ts";
import { lifetimeSeconds, termsOrDefault } from "./terms.ts";
import { firstLease, type Waiter } from "./waiters.ts";

export interface Withheld {
  proposal: ProposedCall;
  judgement: Judgement;
  /** The position of its choice, and its own in that choice. */
  choice: number;
  position: number;
  status: "pending" | "blocked";
  /** Set if a later request may be answered by its hold. */
  join: { key: string; basis: JoinBasis } | undefined;
  /** Set if its approval could be reused. */
  reuse_scope?: string | undefined;
  /** The standing approval that covers it. */
  reuse_of?: string | undefined;
}

export interface HoldState {
  id: string;
  status: Status;
  expires_at: Date;
  /** What the approver who denied it wrote. */
  comment?: string;
  /** Why it is blocked, which may have been decided after its call was judged. */
  blockedBy?: Reason[];
  reuse_of?: string | null;
  /** The latest edit of its call. The other fields, but for `id`, then tell of that edit's hold. */
  edited?: EditedCall | undefined;
}

export type EditedCall = Pick<Judgement, "id" | "call" | "call_digest" | "verdict" | "reasons" | "evidence">;

export function editedCallOf({ id, call_digest, verdict, call: held }: StoredHold): EditedCall | undefined {
  const { call, reasons, evidence, edit } = held;
  return edit && { id, call: fromStoredCall(call), call_digest, verdict, reasons, evidence };
}

/** What the request that knows these holds is told of each. */
export async function statesOf(db: Db, held: StoredHold[]): Promise<HoldState[]> {
  return (await withEdits(db, held)).map((latest, at) => ({
    ...stateOf(latest),
    id: (held[at] as StoredHold).id,
    ...(latest.status === "blocked" && { blockedBy: latest.call.reasons }),
    reuse_of: latest.reuse_of,
    edited: editedCallOf(latest),
  }));
}

export function stateOf(hold: Pick<BareHold, "id" | "status" | "lapsed" | "expires_at" | "votes">): HoldState {
  const comment = hold.votes.find(({ decision }) => decision === "deny")?.comment;
  return { id: hold.id, status: statusOf(hold), expires_at: hold.expires_at, ...(comment && { comment }) };
}

export interface NewHolds {
  protocol: ProtocolName;
  snapshot: Omit<RequestSnapshot, "proposals">;
  /** The text of an object with the request's conversation fields alone. */
  conversation: string;
  last_user_message: string;
  /** Beside its `user_id`. Nobody of these names may vote, unless a term allows it. */
  end_user_names: string[];
  /** Whether the calls of a choice are held together, so that an ACT needs a word on why it is here. */
  together: boolean;
  /** Set if its calls may be answered by earlier holds. */
  keys: ConversationKeys | undefined;
  waiter: Waiter | undefined;
}

const MESSAGE_CHARACTERS = 8000;

/** The new hold of each call, by the id of its judgement, and the rows that store them. `now` is the database's. */
export function openHolds(
  newHolds: NewHolds,
  calls: Withheld[],
  now: Date,
): { opened: Map<string, HoldState>; rows: Row[] } {
  const { caller, request } = newHolds.snapshot;
  const { tenant, principal } = caller;
  const case_id = newId("case");
  const last_user_message = shortenedSafely(newHolds.last_user_message, MESSAGE_CHARACTERS);
  const opened = new Map<string, HoldState>();
  const rows: Row[] = [];
  // With a prototype, each id would make a hidden class.
  const proposals: RequestSnapshot["proposals"] = Object.create(null);
  let ends = 0;
  for (const { proposal, judgement, choice, position, join, reuse_scope, reuse_of, ...withheld } of calls) {
    const { id, call, call_digest, verdict, evidence } = judgement;
    const terms = termsOrDefault(judgement.terms);
    const reasons = newHolds.together && verdict === "ACT" ? [WITH_OTHERS, ...judgement.reasons] : judgement.reasons;
    const live = withheld.status === "pending";
    const status: Status = live && reuse_of ? "approved" : withheld.status;
    const hold = {
      tenant,
      id,
      status,
      principal,
      user_id: request.user_id,
      end_user_names: newHolds.end_user_names.length > 0 ? newHolds.end_user_names : null,
      verdict,
      tool: searchableName(call.name),
      call_digest,
      join_key: (live && join?.key) || null,
      join_basis: (live && join?.basis) || null,
      case_id,
      call: {
        call: toStoredCall(call),
        protocol: newHolds.protocol,
        choice,
        reasons,
        evidence,
        budgets: judgement.budgets,
        session_id: request.session_id,
        last_user_message,
        together: newHolds.together,
      } satisfies HeldCall,
      terms,
      voter_groups: voterGroups(terms),
      votes: [],
      created_at: now,
      expires_at: secondsAfter(now, lifetimeSeconds(terms)),
      waiting_until: live && newHolds.waiter ? firstLease(newHolds.waiter, now) : null,
      finished_at: live ? null : now,
      reuse_scope: (live && reuse_scope) || null,
      reuse_of: (live && reuse_of) || null,
    };
    opened.set(id, live ? hold : { ...hold, blockedBy: judgement.reasons });
    rows.push(row(holds, hold), eventRow(hold, status, now));
    if (!live) continue;
    proposals[id] = { tool: proposal.tool && { schema: proposal.tool.schema }, doubts: proposal.doubts, position };
    ends = Math.max(ends, hold.expires_at.getTime());
  }
  if (ends > 0) {
    const body = withFields(newHolds.conversation, { proposals, ...newHolds.snapshot });
    const { parts, part, rest } = splitText(tenant, body);
    rows.push(row(cases, { id: case_id, body_part: part, body_rest: rest, ends_at: new Date(ends) }, parts));
  }
  return { opened, rows };
}
