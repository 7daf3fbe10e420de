// The reasons and evidence of a judgement, for holds and receipts alike.

import type { ComponentChildren, VNode } from "preact";
import type { Hold } from "../../../approvals/view.ts";
import { writeJson } from "../../../base/json/value.ts";
import type { Evidence, Reason, Verdict } from "../../../base/verdict.ts";
import { describeUsage, trackRecord } from "../../wording.ts";
import { Badge, Card, Facts } from "./notices.tsx";
import { useQuoteMask } from "./secrets.tsx";
import { Text } from "./text.tsx";

interface Props {
  verdict: Verdict;
  reasons: Reason[];
  /** Its arguments. */
  call: string;
  children?: ComponentChildren;
}

export function Reasons({ verdict, reasons, call, children }: Props): VNode {
  const mask = useQuoteMask(call);
  return (
    <section class="card reasons">
      <header>
        <h2>Reasons</h2>
        <Badge of={verdict} />
      </header>
      <ul class="stack">
        {reasons.map(({ code, message }, at) => (
          <li key={at}>
            <Text of={mask(message)} />
            <code class="muted small">
              <Text of={code} />
            </code>
          </li>
        ))}
      </ul>
      {children}
    </section>
  );
}

export function EvidenceCard({ evidence }: { evidence: Evidence }): VNode {
  const { policy_key, action_key, context, outcomes } = evidence;
  const shown = Object.keys(context).length > 0 ? writeJson(context) : null;
  return (
    <Card title="Evidence">
      <Facts of={{ Policy: policy_key, Action: action_key, Context: shown, Outcomes: trackRecord(outcomes) }} />
    </Card>
  );
}

export function Budgets({ budgets }: Pick<Hold, "budgets">): VNode | null {
  if (budgets.length === 0) return null;
  return (
    <Card title="Budgets">
      <ul class="stack">
        {budgets.map((usage, at) => (
          <li key={at} class={usage.exceeded ? "budget block" : "budget"}>
            <Text of={describeUsage(usage)} />
            <progress
              aria-label="Used with this call"
              max={usage.limit}
              value={Number(usage.used) + Number(usage.amount)}
            />
          </li>
        ))}
      </ul>
    </Card>
  );
}
