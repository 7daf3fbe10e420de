// A hold's terms, and the votes so far.

import type { VNode } from "preact";
import type { Hold } from "../../../approvals/view.ts";
import { termLines } from "../../wording.ts";
import { Card, momentOf } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";

export function Votes({ hold }: { hold: Hold }): VNode {
  const counts = ["pending", "approved", "released"].includes(hold.status);
  const lines = termLines(hold);
  return (
    <Card title="Votes">
      <ul class="stack">
        {hold.terms.map(({ quorum }, at) => (
          <li key={at}>
            <Text of={lines[at] ?? ""} />
            {counts && (
              <progress aria-label="Approvals given" max={quorum} value={quorum - (hold.votes_needed[at] ?? 0)} />
            )}
          </li>
        ))}
        {hold.votes.map(({ principal, decision, comment, at, revoked }) => (
          <li key={principal} class={`vote ${decision}`}>
            <span>
              <strong>
                <Text of={principal} />
              </strong>{" "}
              {decision === "approve" ? "approved" : "denied"}
              {revoked && " with a key that is now revoked"}
            </span>
            {comment && <Text of={comment} lines />}
            <span class="muted small">{momentOf(at)}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
