// What became of a call, step by step.

import type { VNode } from "preact";
import { pathOf } from "../../../api/client.ts";
import type { Story } from "../../../approvals/story.ts";
import type { CallOutcome } from "../../../receipts/outcome.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import { addressOf } from "../browser.ts";
import { momentOf, Problem } from "../parts/notices.tsx";
import { useQuoteMask } from "../parts/secrets.tsx";
import { Text } from "../parts/text.tsx";
import { type Reading, useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";

export const OUTCOMES: Record<CallOutcome, string> = {
  delivered: "The call went to the application at once.",
  pending: "The call is held, and awaits votes.",
  approved: "The call is approved, and has not yet been collected.",
  released: "The call was held, approved and released.",
  denied: "The call was denied, and never left.",
  blocked: "The call was blocked, and never left.",
  expired: "The call's hold expired, and it never left.",
  superseded: "An approver replaced the call with an edited one.",
  unknown: "The call was withheld, and how its hold ended is no longer known.",
};

const RESULTS: Record<string, string> = {
  returned: "The MCP server returned a result",
  failed: "The MCP server reported a failure",
  unknown: "The MCP server's answer was lost, so the call may have run",
};
const VOTED: Record<string, string> = { approve: "approved", deny: "denied", edit: "edited the call" };
const VIA: Record<string, string> = { key: " with a key", oidc: " by single sign-on", slack: " in Slack" };

function wordsFor(step: Story["steps"][number]): string {
  const { kind, status, principal, decision = "", via = "", approvers = [], reuse, reuse_of } = step;
  if (kind === "vote") return `${principal} ${VOTED[decision]}${VIA[via] ?? ""}${reuse ? ", for later calls too" : ""}`;
  if (kind === "result") return RESULTS[status] ?? status;
  if (status !== "released") return `Judged again for release, which left it ${status}`;
  return `Released, on the ${reuse_of ? "standing " : ""}approval of ${approvers.join(", ")}`;
}

function summaryOf({ verdict }: Receipt, { outcome, hold, steps }: Story): string {
  if (outcome === "delivered" && verdict !== "ACT") {
    return `The call went to the application although its verdict was ${verdict}, since verdicts were not enforced.`;
  }
  if (steps.some(({ reuse_of }) => reuse_of)) return "A standing approval covered the call, and it was released.";
  if (outcome !== "blocked" || verdict === "BLOCK") return OUTCOMES[outcome];
  if (hold) return `${OUTCOMES.blocked} Why: ${hold.reasons.map(({ message }) => message).join("; ")}.`;
  const mayBeSibling = verdict === "ACT" && steps.length === 0;
  return `${OUTCOMES.blocked}${mayBeSibling ? " It was blocked together with a call that the model made with it." : ""}`;
}

export function useStory({ client }: ConsoleSession, id: string): Reading<Story> {
  return useReading<Story>(id, { read: () => client.get(`${pathOf("receipts", id)}/story`) });
}

export function Steps({ receipt, story: { value, error } }: { receipt: Receipt; story: Reading<Story> }): VNode {
  const mask = useQuoteMask(receipt.arguments ?? "");
  if (!value) return <Problem error={error} />;
  const { outcome, steps, hold } = value;
  const ended = (outcome === "expired" || (outcome === "blocked" && steps.length > 0)) && hold?.finished_at;
  return (
    <div class="story">
      <p>
        <Text of={mask(summaryOf(receipt, value))} />
      </p>
      <ol>
        {steps.map((step) => (
          <li key={step.id}>
            <time class="muted small">{momentOf(step.at)}</time>
            <Text of={wordsFor(step)} />
            {step.superseded_by && <a href={addressOf("receipts", step.superseded_by)}>Open the edit</a>}
            {step.comment && (
              <blockquote>
                <Text of={step.comment} lines />
              </blockquote>
            )}
          </li>
        ))}
        {ended && (
          <li>
            <time class="muted small">{momentOf(ended)}</time>
            {outcome === "expired" ? "Expired" : "Blocked"}
          </li>
        )}
      </ol>
    </div>
  );
}
