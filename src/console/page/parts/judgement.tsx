// The reasons and evidence of a judgement, for holds and receipts alike.

import type { ComponentChildren, VNode } from "preact";
import { writeJson } from "../../../base/json/value.ts";
import type { Evidence, Reason, Verdict } from "../../../base/verdict.ts";
import { trackRecord } from "../../wording.ts";
import { Badge, Card, Facts } from "./notices.tsx";
import { Text } from "./text.tsx";

interface Props {
  verdict: Verdict;
  reasons: Reason[];
  children?: ComponentChildren;
}

export function Reasons({ verdict, reasons, children }: Props): VNode {
  return (
    <section class="card reasons">
      <header>
        <h2>Reasons</h2>
        <Badge of={verdict} />
      </header>
      <ul class="stack">
        {reasons.map(({ code, message }, at) => (
          <li key={at}>
            <Text of={message} />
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
