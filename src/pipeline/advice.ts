// The shape of a reply's `tool_advice`.

import { type Static, Type } from "@sinclair/typebox";
import { HoldStatus } from "../approvals/view.ts";
import { AnyObject, Closed, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import { Evidence, Reason, Verdict } from "../base/verdict.ts";
import { ChoiceReport } from "../judge/selection.ts";

export const Advice = Closed({
  mode: OneOf(["hold", "annotate", "enforce", "observe"]),
  authorization_granted: Type.Literal(false, { description: "Only a grant from a redeemed hold is one." }),
  calls: Type.Array(
    Closed({
      receipt_id: Type.String(),
      choice_index: Type.Integer(),
      retry: Type.Optional(Type.Integer({ description: "Which of the `refusal_retries` proposed it, from 1." })),
      tool_call_id: Type.String(),
      name: Type.String(),
      verdict: Verdict,
      withheld: Type.Boolean(),
      hold_id: Nullable(Type.String(), {
        description: "Also set for a call that was released while its request waited.",
      }),
      edit_of: Type.Optional(
        Type.String({ description: "The hold of the model's call, if an approver edited it. The rest is the edit's." }),
      ),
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
