// One receipt, and what became of its call.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pathOf } from "../../../api/client.ts";
import { writeJson } from "../../../base/json/value.ts";
import { hasRole } from "../../../identity/caller.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import { addressOf } from "../browser.ts";
import { Arguments } from "../parts/arguments.tsx";
import { Budgets, EvidenceCard, Reasons } from "../parts/judgement.tsx";
import { Badge, Card, Facts, momentOf, Problem } from "../parts/notices.tsx";
import { Revealed, SecretsNotice, useQuoteMask } from "../parts/secrets.tsx";
import { Text } from "../parts/text.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";
import { Steps, useStory } from "./story.tsx";

function RulesInput({ input }: { input: object }): VNode {
  const text = writeJson(input);
  return <Arguments title="What the rules were given" text={useQuoteMask(text)(text)} />;
}

function Details({ session, receipt }: { session: ConsoleSession; receipt: Receipt }): VNode {
  const story = useStory(session, receipt.id);
  const [revealed, reveal] = useState(false);
  const hold = story.value?.hold;
  const { id, verdict, evidence, input, session_id, principal, request_id, call_digest, bundle_digest, notes } =
    receipt;
  const text = receipt.arguments ?? (receipt.tool_call && writeJson(receipt.tool_call));
  const record = {
    Receipt: id,
    Requester: principal,
    "End user": receipt.user_id,
    Session: session_id,
    Protocol: receipt.protocol,
    Mode: receipt.observed ? "observe, so the verdict had no effect" : null,
    Request: request_id,
    Notes: notes.join("; "),
  };
  return (
    <Revealed.Provider value={revealed}>
      <header class="heading">
        <h1>
          <Text of={receipt.tool} />
        </h1>
        <p class="state">
          <Badge of={verdict} />
          <Badge of={receipt.outcome} />
          <span>{momentOf(receipt.created_at)}</span>
          {receipt.edit_of && <a href={addressOf("receipts", receipt.edit_of)}>The call that was edited</a>}
          {receipt.reuse_of && <a href={addressOf("receipts", receipt.reuse_of)}>Its standing approval</a>}
          {hold && <a href={addressOf("holds", hold.id)}>Its hold</a>}
          {session_id && hasRole(session.self, "auditor") && (
            <a href={addressOf("session", undefined, { id: session_id })}>Its session</a>
          )}
        </p>
      </header>
      <Card title="What became of it">
        <Steps receipt={receipt} story={story} />
      </Card>
      {!receipt.erased && <Reasons verdict={verdict} reasons={receipt.reasons} call={text ?? ""} />}
      <SecretsNotice
        text={text ?? ""}
        revealed={revealed}
        reveal={hasRole(session.self, "approver") ? reveal : undefined}
      />
      <div class="columns">
        <div>
          {text === null ? <Card title="Erased">Only the signed entries are kept.</Card> : <Arguments text={text} />}
          {input && <RulesInput input={input} />}
        </div>
        <div>
          <Budgets budgets={receipt.budgets} />
          {evidence && <EvidenceCard evidence={evidence} />}
          <Card title="Record">
            <Facts of={{ ...record, Call: call_digest, Rules: bundle_digest }} />
          </Card>
          <Card title="Signed entry (JWS)">
            <p class="digest">{receipt.jws}</p>
          </Card>
        </div>
      </div>
    </Revealed.Provider>
  );
}

export function ReceiptPage({ session, id }: { session: ConsoleSession; id: string }): VNode {
  const { value, error } = useReading<Receipt>(id, { read: () => session.client.get(pathOf("receipts", id)) });
  return (
    <main class="page">
      <Problem error={error} />
      {value && <Details key={id} session={session} receipt={value} />}
    </main>
  );
}
