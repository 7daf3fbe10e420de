// One session's calls in order, each with what became of it.

import type { VNode } from "preact";
import type { Receipt } from "../../../receipts/receipt.ts";
import type { Page } from "../../../store/page.ts";
import { addressOf } from "../browser.ts";
import { Preview } from "../parts/arguments.tsx";
import { Badge, Empty, momentOf, Problem } from "../parts/notices.tsx";
import { useQuoteMask } from "../parts/secrets.tsx";
import { Text } from "../parts/text.tsx";
import { keptIn, useScroll } from "../place.ts";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Steps, useStory } from "./story.tsx";

function CallStory({ session, receipt }: { session: ConsoleSession; receipt: Receipt }): VNode {
  return <Steps receipt={receipt} story={useStory(session, receipt.id)} />;
}

function Call({ session, receipt }: { session: ConsoleSession; receipt: Receipt }): VNode {
  const { id, tool, verdict, outcome, reasons, principal, user_id } = receipt;
  const mask = useQuoteMask(receipt.arguments ?? "");
  return (
    <li class={`card ${outcome}`}>
      <p class="state">
        <time>{momentOf(receipt.created_at)}</time>
        <Text of={user_id ? `${principal} for ${user_id}` : principal} />
      </p>
      <p class="call">
        <a href={addressOf("receipts", id)}>
          <Text of={tool} />
        </a>
        <Badge of={verdict} />
        <Badge of={outcome} />
      </p>
      <p class="preview">
        <Preview text={receipt.arguments ?? ""} />
      </p>
      {verdict !== "ACT" && (
        <p class="small">
          <Text of={mask(reasons.map(({ message }) => message).join("; "))} />
        </p>
      )}
      {(verdict !== "ACT" || outcome !== "delivered") && <CallStory session={session} receipt={receipt} />}
    </li>
  );
}

export function Timeline({ session, query }: { session: ConsoleSession; query: URLSearchParams }): VNode {
  const [session_id, cursor] = [query.get("id") ?? "", query.get("cursor")];
  const kept = keptIn(session, "timeline", { reading: {}, scroll: {} });
  const subject = JSON.stringify([session_id, cursor]);
  const { value: page, error } = useReading<Page<Receipt>>(subject, {
    kept: kept.reading,
    read: async () =>
      session_id
        ? session.client.get("/v1/receipts", { session_id, cursor, order: "oldest" })
        : { items: [], next_cursor: null },
  });
  return (
    <main class="page" ref={useScroll(kept.scroll, subject, page !== undefined)}>
      <h1>
        Session <Text of={session_id} />
      </h1>
      {session_id.startsWith("derived_") && (
        <p class="muted">The requests named no session. These calls are from conversations that began alike.</p>
      )}
      <Problem error={error} />
      {page?.items.length === 0 && (
        <Empty title="No receipt has this session">Retention erases it with the call.</Empty>
      )}
      <ol class="timeline" aria-label="Timeline">
        {page?.items.map((receipt) => (
          <Call key={receipt.id} session={session} receipt={receipt} />
        ))}
      </ol>
      {page?.next_cursor && (
        <a class="more" href={addressOf("session", undefined, { id: session_id, cursor: page.next_cursor })}>
          Later calls
        </a>
      )}
    </main>
  );
}
