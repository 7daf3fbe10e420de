// A judged call, and the ledger entry that records it.

import { randomUUID } from "node:crypto";
import type { ToolCall } from "../base/calls.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Evidence } from "../base/verdict.ts";
import type { Entry } from "../receipts/chain.ts";
import type { JudgementClaims } from "../receipts/claims.ts";
import { budgetsDigest, saltedDigest } from "../receipts/digests.ts";
import type { DecisionSubject, JudgementDetails } from "../receipts/receipt.ts";
import type { Budgeted } from "./budgets/usage.ts";
import { codesOf } from "./input.ts";
import type { ObservedCall } from "./observed.ts";

export interface Judgement extends Budgeted {
  /** Of the entry that will record it. */
  id: string;
  call: ToolCall;
  call_digest: string;
  /** The exact text that the rules were given, or null when the arguments did not parse. */
  input: string | null;
  bundle_digest: string;
  evidence: Evidence;
  subject: DecisionSubject;
  /** Set under a profile that observes. */
  observed?: ObservedCall;
}

/** `entry` adds what is particular to a receipt or to a release. */
export function entryOf(
  judgement: Judgement,
  entry: Pick<Entry, "tenant" | "kind" | "search"> & { claims: JsonObject; details?: object },
): Entry {
  const { id, verdict, reasons, call, call_digest, input, bundle_digest, evidence } = judgement;
  const salt = randomUUID();
  const claims: JudgementClaims = {
    verdict,
    doubts: codesOf(judgement.doubts),
    salted_call_digest: saltedDigest(salt, call_digest),
    input_digest: input === null ? null : saltedDigest(salt, input),
    bundle_digest,
  };
  const details: JudgementDetails = { salt, call_digest, reasons, tool_call: call.native, evidence };
  if (judgement.budgets) {
    claims.budgets_digest = budgetsDigest(salt, judgement.budgets);
    details.budgets = judgement.budgets;
  }
  return {
    id,
    tenant: entry.tenant,
    kind: entry.kind,
    claims: Object.assign(claims, entry.claims),
    search: entry.search,
    details: Object.assign(details, entry.details),
    input,
  };
}
