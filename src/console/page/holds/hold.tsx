// One hold: all that an approver needs in order to decide.

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { pathOf } from "../../../api/client.ts";
import type { Hold } from "../../../approvals/view.ts";
import { termLines } from "../../wording.ts";
import { Arguments, Preview } from "../parts/arguments.tsx";
import { EvidenceCard, Reasons } from "../parts/judgement.tsx";
import { Badge, Card, Facts, momentOf, Problem } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Ballot } from "./ballot.tsx";
import { TimeLeft } from "./row.tsx";
import { byAge } from "./rows.ts";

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

function Heading({ hold }: { hold: Hold }): VNode {
  const title = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    // A comment may have been begun while the hold loaded.
    if (!document.activeElement?.closest(".ballot")) title.current?.focus({ preventScroll: true });
  }, []);
  const live = hold.status === "pending" || hold.status === "approved";
  return (
    <header class="heading">
      <h1 ref={title} tabIndex={-1}>
        <Text of={hold.name} />
      </h1>
      <p class="state">
        <Badge of={hold.status} />
        {live && <TimeLeft hold={hold} />}
        {live &&
          (hold.caller_waiting ? <span class="waiting">Caller is waiting</span> : <span>Caller is not waiting</span>)}
      </p>
    </header>
  );
}

function Together({ calls, id }: { calls: Hold[]; id: string }): VNode {
  return (
    <Card title={`Made together: ${calls.length} calls, each with its own vote`}>
      <ol class="together">
        {calls.map((call) => (
          <li key={call.id}>
            <a href={`#/holds/${call.id}`} aria-current={call.id === id}>
              <strong>
                <Text of={call.name} max={40} />
              </strong>
              <span class="preview">
                <Preview text={call.arguments} />
              </span>
              <Badge of={call.status} />
            </a>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function Details({ hold, calls }: { hold: Hold; calls: Hold[] }): VNode {
  const { principal, user_id, session_id, created_at, id, call_digest } = hold;
  return (
    <div class="columns">
      <div>
        <Card title="What the user asked">
          {hold.last_user_message ? (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it
            <blockquote tabIndex={0}>
              <Text of={hold.last_user_message.replaceAll("\r\n", "\n")} lines />
            </blockquote>
          ) : (
            <p class="muted">The request had no user message.</p>
          )}
        </Card>
        <Arguments text={hold.arguments} />
        {calls.length > 1 && <Together calls={calls} id={id} />}
      </div>
      <div>
        <Reasons verdict={hold.verdict} reasons={hold.reasons} />
        {(hold.status !== "blocked" || hold.votes.length > 0) && <Votes hold={hold} />}
        <EvidenceCard evidence={hold.evidence} />
        <Card title="Request">
          <Facts
            of={{
              Requester: principal,
              "End user": user_id,
              Session: session_id,
              Protocol: hold.protocol,
              Held: momentOf(created_at),
            }}
          />
          <p class="digest">{call_digest}</p>
          <a href={`#/receipts/${id}`}>Signed receipt</a>
        </Card>
      </div>
    </div>
  );
}

export function HoldPage({ session, id }: { session: ConsoleSession; id: string }): VNode {
  const { client, live } = session;
  const { value: calls = [], error } = useReading<Hold[]>(id, {
    live,
    concerns: (changed, calls) => calls.some((call) => call.id === changed),
    async read(earlier) {
      const { choice_id } = earlier?.[0] ?? (await client.get<Hold>(pathOf("approvals", id)));
      return (await client.list<Hold>("/v1/approvals", { choice_id })).items.sort(byAge);
    },
  });
  const hold = calls.find((call) => call.id === id);
  return (
    <article class="hold" aria-label="Hold">
      <div class="page">
        <a class="back narrow" href="#/holds">
          ← Queue
        </a>
        {hold && <Heading hold={hold} />}
        {hold && <Details hold={hold} calls={calls} />}
        <Problem error={error} />
      </div>
      {(hold || !error) && <Ballot session={session} id={id} hold={hold} />}
    </article>
  );
}
