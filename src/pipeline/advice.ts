// The `tool_advice` object of a reply.

import { type Static, Type } from "@sinclair/typebox";
import type { HoldState } from "../approvals/open.ts";
import { HoldStatus } from "../approvals/view.ts";
import { AnyObject, Closed, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import type { Judgement } from "../judge/judgement.ts";
import { ChoiceReport } from "../judge/selection.ts";
import { Evidence, Reason, Verdict } from "../receipts/verdict.ts";
import type { Judged, JudgedChoice } from "./judging.ts";

export const Advice = Closed({
  mode: OneOf(["hold", "annotate", "enforce"]),
  authorization_granted: Type.Literal(false, { description: "Only a grant from a redeemed hold is one." }),
  calls: Type.Array(
    Closed({
      receipt_id: Type.String(),
      choice_index: Type.Integer(),
      tool_call_id: Type.String(),
      name: Type.String(),
      verdict: Verdict,
      withheld: Type.Boolean(),
      hold_id: Nullable(Type.String(), {
        description: "Also set for a call that was released while its request waited.",
      }),
      reasons: Type.Array(Reason),
      evidence: Evidence,
    }),
  ),
  held: Type.Array(
    Closed({
      hold_id: Type.String(),
      receipt_id: Type.String(),
      tool_call: AnyObject(),
      call_digest: Type.String(),
      status: HoldStatus,
      expires_at: Timestamp(),
    }),
  ),
  choices: Type.Array(ChoiceReport),
});
export type Advice = Static<typeof Advice>;

/** What a reply needs of a judged request. @internal */
export interface Decided extends Pick<Judged, "governance"> {
  choices: (Omit<JudgedChoice, "calls"> & { calls: { judgement: Judgement }[] })[];
}

/** The hold of each call that has one, by the id of its judgement. @internal */
export type Holds = ReadonlyMap<string, HoldState & { delivered?: true }>;

/** The hold that keeps a call from leaving, if any. A call that another request took does not leave here too. @internal */
export function withholding(holds: Holds, { id }: Judgement): HoldState | undefined {
  const hold = holds.get(id);
  return hold?.delivered ? undefined : hold;
}

/** @internal */
export const idsOf = (holds: Holds): string[] => Array.from(holds.values(), ({ id }) => id);

/** @internal */
export const statusesOf = (holds: Holds): HoldState["status"][] => Array.from(holds.values(), ({ status }) => status);

/** @internal */
export function adviceOf({ governance: { mode }, choices }: Decided, holds: Holds): Advice {
  const advice: Advice = { mode, authorization_granted: false, calls: [], held: [], choices: [] };
  for (const { index: choice_index, report, calls } of choices) {
    if (report) advice.choices.push(report);
    for (const { judgement } of calls) {
      const { id: receipt_id, call, call_digest, verdict, reasons, evidence } = judgement;
      const hold = withholding(holds, judgement);
      const placed = { withheld: hold !== undefined, hold_id: holds.get(receipt_id)?.id ?? null };
      const { id: tool_call_id, name, tool_call } = call;
      advice.calls.push({ receipt_id, choice_index, tool_call_id, name, verdict, ...placed, reasons, evidence });
      if (!hold) continue;
      const { id: hold_id, status, expires_at } = hold;
      advice.held.push({ hold_id, receipt_id, tool_call, call_digest, status, expires_at: expires_at.toISOString() });
    }
  }
  return advice;
}
