// One hold: all that an approver needs in order to decide.

import type { RefObject, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { pathOf } from "../../../api/client.ts";
import type { HoldContext } from "../../../approvals/context.ts";
import type { Hold } from "../../../approvals/view.ts";
import { shortened } from "../../../base/text.ts";
import { hasRole } from "../../../identity/caller.ts";
import { shownStatus, termLines } from "../../wording.ts";
import { addressOf, isInField } from "../browser.ts";
import { Arguments, Preview } from "../parts/arguments.tsx";
import { Budgets, EvidenceCard, Reasons } from "../parts/judgement.tsx";
import { Badge, Card, Facts, momentOf, Problem } from "../parts/notices.tsx";
import { isUnasked } from "../parts/origins.tsx";
import { Revealed, SecretsNotice } from "../parts/secrets.tsx";
import { Excerpt, Text } from "../parts/text.tsx";
import { type Reading, useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Ballot } from "./ballot.tsx";
import { Conversation } from "./conversation.tsx";
import { Options, Proposed, Related, type VoteOptions } from "./options.tsx";
import { TimeLeft } from "./row.tsx";
import { byAge } from "./rows.ts";

function Votes({ hold }: { hold: Hold }): VNode {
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
        {hold.votes.map(({ principal, decision, comment, at, revoked, reuse }) => (
          <li key={principal} class={`vote ${decision}`}>
            <span>
              <strong>
                <Text of={principal} />
              </strong>{" "}
              {decision === "approve" ? "approved" : "denied"}
              {reuse && " for later calls too"}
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
        <Badge of={shownStatus(hold)} />
        {live && <TimeLeft hold={hold} />}
        {live &&
          (hold.caller_waiting ? <span class="waiting">Caller is waiting</span> : <span>Caller is not waiting</span>)}
      </p>
    </header>
  );
}

function Together({ calls, id, query }: { calls: Hold[]; id: string; query: URLSearchParams }): VNode {
  return (
    <Card title={`Made together: ${calls.length} calls, each with its own vote`}>
      <ol class="together">
        {calls.map((call) => (
          <li key={call.id}>
            <a href={addressOf("holds", call.id, query)} aria-current={call.id === id}>
              <strong>
                <Text of={shortened(call.name, 200)} />
              </strong>
              <span class="preview">
                <Preview text={call.arguments} />
              </span>
              {call.edit && <span class="caution">edited</span>}
              <Badge of={shownStatus(call)} />
            </a>
          </li>
        ))}
      </ol>
    </Card>
  );
}

interface Shown {
  hold: Hold;
  calls: Hold[];
  context: Reading<HoldContext>;
  query: URLSearchParams;
  /** Shown below the arguments. */
  children: VNode;
}

function Details({ children, hold, calls, context: { value: context, error }, query }: Shown): VNode {
  const { principal, user_id, session_id, created_at, id, call_digest } = hold;
  return (
    <div class="columns">
      <div>
        <Card title="What the user asked">
          {context?.user_trusted === false && (
            <p class="caution">
              Under this profile a model may have written the user's messages, so they vouch for nothing.
            </p>
          )}
          {hold.last_user_message ? (
            <blockquote>
              <Excerpt of={hold.last_user_message} />
            </blockquote>
          ) : (
            <p class="muted">The request had no user message.</p>
          )}
        </Card>
        <Arguments text={hold.arguments} origins={context?.origins} />
        {children}
        <Proposed hold={hold} />
        {calls.length > 1 && <Together calls={calls} id={id} query={query} />}
        {context ? (
          (context.messages.length > 1 || context.gap) && <Conversation context={context} />
        ) : hold.finished_at ? (
          <p class="muted small">The conversation is erased when a hold finishes.</p>
        ) : (
          <Problem error={error && `Origins and the conversation could not be read. ${error}`} />
        )}
      </div>
      <div>
        <Budgets budgets={hold.budgets} />
        {((hold.status !== "blocked" && !hold.reuse_of) || hold.votes.length > 0) && <Votes hold={hold} />}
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

const PAGES: Record<string, number> = { PageDown: 0.85, PageUp: -0.85 };
const LINES: Record<string, number> = { ArrowDown: 0.1, ArrowUp: -0.1, End: 1e6, Home: -1e6 };

/** The browser scrolls only what has the focus, and the ballot is outside the part that scrolls. */
function useScrollKeys(): RefObject<HTMLDivElement | null> {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent): void => {
      const by = PAGES[event.key] ?? (isInField(event) ? undefined : LINES[event.key]);
      if (!by || !ref.current || (event.target as Element).closest(".page, .queue")) return;
      event.preventDefault();
      ref.current.scrollBy(0, by * ref.current.clientHeight);
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
  return ref;
}

interface Props {
  session: ConsoleSession;
  id: string;
  query: URLSearchParams;
}

export function HoldPage({ session, id, query }: Props): VNode {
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
  const current = calls.filter(({ status }) => status !== "superseded");
  const [options, choose] = useState<VoteOptions>({});
  const onVoted = (voted: Hold): void => {
    choose({});
    if (voted.id !== id) location.hash = addressOf("holds", voted.id, query);
  };
  const isLive = useRef(true);
  isLive.current = !hold?.finished_at;
  const [revealed, reveal] = useState(false);
  const context = useReading<HoldContext>(`${id} ${revealed}`, {
    // A failed read is tried again while there is a conversation to read.
    live: { listen: (listener) => live.listen((changed) => isLive.current && listener(changed)) },
    read: async (earlier) => earlier ?? client.get(`${pathOf("approvals", id)}/context`, { reveal: revealed }),
  });
  const texts = [hold?.arguments, hold?.last_user_message, ...(context.value?.messages.map(({ text }) => text) ?? [])];
  const unasked = context.value?.origins.some(isUnasked);
  return (
    <article class="hold" aria-label="Hold">
      <div class="page" ref={useScrollKeys()}>
        <a class="back narrow" href={addressOf("holds", undefined, query)}>
          ← Queue
        </a>
        {hold && <Heading hold={hold} />}
        {hold && <Related hold={hold} query={query} />}
        <Revealed.Provider value={revealed}>
          {hold && (
            <Reasons verdict={hold.verdict} reasons={hold.reasons} call={hold.arguments}>
              {unasked && (
                <p class="caution">This call has values that are not in the user's words. They are marked below.</p>
              )}
            </Reasons>
          )}
          <SecretsNotice
            text={texts.join("\n")}
            revealed={revealed}
            reveal={hasRole(session.self, "approver") ? reveal : undefined}
          />
          {hold && (
            <Details hold={hold} calls={current} context={context} query={query}>
              <Options hold={hold} options={options} choose={choose} />
            </Details>
          )}
        </Revealed.Provider>
        <Problem error={error} />
      </div>
      {(hold || !error) && <Ballot session={session} id={id} hold={hold} options={options} onVoted={onVoted} />}
    </article>
  );
}
