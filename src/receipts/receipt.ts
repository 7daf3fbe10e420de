// A receipt: what is signed, what is kept beside it, and how it is shown.

import { type Static, Type } from "@sinclair/typebox";
import { decodeJwt } from "jose";
import { BudgetUsage } from "../base/conditions.ts";
import { timeOfId } from "../base/ids.ts";
import { readJson } from "../base/json/read.ts";
import { AnyObject, Closed, Nullable, Timestamp } from "../base/json/shape.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Protocol, ProtocolLookup, ProtocolName } from "../base/protocol.ts";
import { Evidence, Reason, Verdict } from "../base/verdict.ts";
import type { JudgementClaims } from "./claims.ts";
import { CallOutcome } from "./outcome.ts";
import type { EntryRow } from "./rows.ts";

export const RECEIPT_PREFIX = "rcpt";

/** What an outcome reported for a decision is about. */
export interface DecisionSubject {
  collection_id: string;
  user_id: string | null;
  policy_key: string | null;
  action_key: string | null;
  /** Null when the decision is no evidence. */
  evidence_key: string | null;
}

/** Beside every entry that is about a call. */
export interface CallDetails {
  salt: string;
  /** Absent in format 1, which signs it. */
  call_digest?: string;
}

export interface JudgementDetails extends CallDetails {
  reasons: Reason[];
  /** In the form of its protocol. */
  tool_call: JsonObject;
  protocol?: ProtocolName | undefined;
  evidence: Evidence;
  budgets?: BudgetUsage[];
}

export interface ReceiptDetails extends JudgementDetails {
  subject: DecisionSubject;
  hold_id: string | null;
  request_id: string;
  /** For a named end user: when the request came, in milliseconds by the database's clock, which also times erasures. */
  requested_at?: number | undefined;
  traceparent?: string | undefined;
  notes: string[];
}

/** @internal */
export const requestedAt = ({ requested_at, request_id }: ReceiptDetails): Date =>
  requested_at === undefined ? timeOfId(request_id) : new Date(requested_at);

export const Receipt = Closed({
  id: Type.String(),
  created_at: Timestamp(),
  verdict: Verdict,
  tool: Type.String({ description: "Empty once erased, if the model broke the request's choice of tools." }),
  principal: Type.String(),
  policy_key: Nullable(Type.String()),
  withheld: Type.Boolean({ description: "Whether the call was withheld when it was judged." }),
  observed: Type.Boolean({ description: "Its profile only observed, so the verdict had no effect." }),
  outcome: CallOutcome,
  edit_of: Nullable(Type.String(), { description: "The hold whose call an approver edited into this one." }),
  reuse_of: Nullable(Type.String(), { description: "The hold whose standing approval covered the call." }),
  call_digest: Nullable(Type.String(), { description: "Null once the call is erased." }),
  bundle_digest: Type.String(),
  jws: Type.String(),
  erased: Type.Boolean({ description: "Retention has erased the fields below, which are then null or empty." }),
  session_id: Nullable(Type.String({ description: "As sent, or else derived from how the conversation begins." })),
  user_id: Nullable(Type.String({ description: "The end user, by whichever field the request named them." })),
  reasons: Type.Array(Reason),
  protocol: Nullable(Type.String({ description: "The protocol that carried the call." })),
  arguments: Nullable(Type.String({ description: "The exact text that was judged, whatever the protocol." })),
  tool_call: Nullable(AnyObject({ description: "In the form of its protocol." })),
  evidence: Nullable(Evidence),
  budgets: Type.Array(BudgetUsage, {
    description: "They were charged with this receipt unless the call was withheld or observed.",
  }),
  input: Nullable(AnyObject(), { description: "What the rules were given. Null when the arguments did not parse." }),
  input_salt: Nullable(Type.String()),
  hold_id: Nullable(Type.String()),
  request_id: Nullable(Type.String()),
  traceparent: Nullable(Type.String()),
  notes: Type.Array(Type.String(), { description: "What the provider sent, where the call's id or form was mended." }),
});
export type Receipt = Static<typeof Receipt>;

/** Null for a call that can be read in two ways, which must not keep a page of receipts from being shown. */
function argumentsOf(native: JsonObject, protocol: Protocol): string | null {
  try {
    return protocol.readCall(native)?.arguments ?? null;
  } catch {
    return null;
  }
}

/** @internal */
export type ReceiptRow = EntryRow & { outcome: CallOutcome };

/** @internal */
export function receiptOf(row: ReceiptRow, protocolOf: ProtocolLookup): Receipt {
  const claims = decodeJwt<
    JudgementClaims & { withheld: boolean; observed?: true; edit_of?: string; reuse_of?: string }
  >(row.jws);
  const details = row.details as ReceiptDetails | null;
  const protocol = details && protocolOf(details.protocol);
  return {
    id: row.id,
    // The time by which receipts are ordered and filtered.
    created_at: timeOfId(row.id).toISOString(),
    verdict: claims.verdict,
    tool: row.tool ?? "",
    principal: row.principal ?? "",
    policy_key: row.policy_key,
    withheld: claims.withheld,
    observed: claims.observed ?? false,
    edit_of: claims.edit_of ?? null,
    reuse_of: claims.reuse_of ?? null,
    outcome: row.outcome,
    call_digest: claims.call_digest ?? details?.call_digest ?? null,
    bundle_digest: claims.bundle_digest,
    jws: row.jws,
    erased: details === null,
    session_id: row.session_id,
    user_id: row.user_id,
    reasons: details?.reasons ?? [],
    protocol: protocol?.name ?? null,
    arguments: details && protocol && argumentsOf(details.tool_call, protocol),
    tool_call: details?.tool_call ?? null,
    evidence: details?.evidence ?? null,
    budgets: details?.budgets ?? [],
    input: row.input === null ? null : (readJson(row.input).value as JsonObject),
    input_salt: details?.salt ?? null,
    hold_id: details?.hold_id ?? null,
    request_id: details?.request_id ?? null,
    traceparent: details?.traceparent ?? null,
    notes: details?.notes ?? [],
  };
}

/** A model's name for a tool, as text that PostgreSQL can store and index. Ordinary names are unchanged. */
export function searchableName(name: string): string {
  return JSON.stringify(name.slice(0, 200)).slice(1, -1);
}
