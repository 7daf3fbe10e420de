// What became of a receipt's call: its votes, releases and result from the ledger, and more while its hold is kept.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, ne, sql } from "drizzle-orm";
import { decodeJwt } from "jose";
import { Closed, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import { Reason } from "../base/verdict.ts";
import { CallOutcome } from "../receipts/outcome.ts";
import type { ReceiptRow } from "../receipts/receipt.ts";
import type { Db } from "../store/database.ts";
import { holds } from "../store/schema/approvals.ts";
import { ledger } from "../store/schema/receipts.ts";
import { selectHolds } from "./rows.ts";

const MAX_STEPS = 1000;

const Step = Closed({
  id: Type.String({ description: "Of its entry in the ledger." }),
  kind: OneOf(["vote", "release", "result"]),
  at: Timestamp(),
  status: Type.String({ description: "The hold's after a vote or a release, or that of an MCP server's result." }),
  principal: Type.Optional(Type.String()),
  decision: Type.Optional(Type.String()),
  via: Type.Optional(Type.String({ description: "How the voter was known." })),
  comment: Type.Optional(Type.String({ description: "It is erased with the hold." })),
  approvers: Type.Optional(Type.Array(Type.String())),
  reuse: Type.Optional(Type.Boolean({ description: "The vote approved later calls too." })),
  reuse_of: Type.Optional(Type.String({ description: "The standing approval that a release relied on." })),
  superseded_by: Type.Optional(Type.String({ description: "The receipt of the edit that a vote made." })),
});
type Step = Static<typeof Step>;

export const Story = Closed({
  outcome: CallOutcome,
  steps: Type.Array(Step, { description: `Oldest first; at most ${MAX_STEPS}.` }),
  hold: Nullable(Closed({ id: Type.String(), finished_at: Nullable(Timestamp()), reasons: Type.Array(Reason) }), {
    description: "Null if the call had none, or retention has erased it.",
  }),
});
export type Story = Static<typeof Story>;

export async function readStory(db: Db, receipt: ReceiptRow): Promise<Story> {
  const { tenant, id, about, outcome } = receipt;
  // An MCP server's result names the receipt of the request that collected the call, which may be a later one.
  const joined = db
    .select({ id: ledger.id })
    .from(ledger)
    .where(and(eq(ledger.tenant, tenant), eq(ledger.about, about ?? id), eq(ledger.kind, "receipt")));
  const isAboutCall = sql`${ledger.about} = any(array(${joined}) || ${about ?? id}::text)`;
  const entries = await db
    .select({ id: ledger.id, kind: ledger.kind, at: ledger.created_at, jws: ledger.jws })
    .from(ledger)
    .where(and(eq(ledger.tenant, tenant), isAboutCall, ne(ledger.kind, "receipt")))
    .orderBy(ledger.created_at, ledger.seq)
    .limit(MAX_STEPS);
  const [hold] = about ? await selectHolds(db, and(eq(holds.tenant, tenant), eq(holds.id, about))) : [];
  const steps = entries.map(({ id, kind, at, jws }): Step => {
    const { status, principal, decision, via, approvers, reuse, reuse_of, superseded_by } = decodeJwt<Step>(jws);
    const claims = { status, principal, decision, via, approvers, reuse, reuse_of, superseded_by };
    return { id, kind: kind as Step["kind"], at: at.toISOString(), ...claims };
  });
  // A hold keeps each person's last vote alone.
  for (const { principal, comment } of hold?.votes ?? []) {
    const last = steps.findLast((step) => step.kind === "vote" && step.principal === principal);
    if (last && comment) last.comment = comment;
  }
  const finished_at = hold?.finished_at?.toISOString() ?? null;
  return { outcome, steps, hold: hold ? { id: hold.id, finished_at, reasons: hold.call.reasons } : null };
}
