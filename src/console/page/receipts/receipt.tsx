// One receipt.

import type { VNode } from "preact";
import { pathOf } from "../../../api/client.ts";
import { writeJson } from "../../../base/json/value.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import { Arguments } from "../parts/arguments.tsx";
import { EvidenceCard, Reasons } from "../parts/judgement.tsx";
import { Badge, Card, Facts, momentOf, Problem } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";

function Details({ receipt }: { receipt: Receipt }): VNode {
  const { id, verdict, evidence, input, hold_id, principal, request_id, call_digest, bundle_digest, notes } = receipt;
  const text = receipt.arguments ?? (receipt.tool_call && writeJson(receipt.tool_call));
  const record = {
    Receipt: id,
    Requester: principal,
    Protocol: receipt.protocol,
    Request: request_id,
    Notes: notes.join("; "),
  };
  return (
    <>
      <header class="heading">
        <h1>
          <Text of={receipt.tool} />
        </h1>
        <p class="state">
          <Badge of={verdict} />
          <span>{momentOf(receipt.created_at)}</span>
          {hold_id && <a href={`#/holds/${hold_id}`}>Its hold</a>}
        </p>
      </header>
      <div class="columns">
        <div>
          {text === null ? <Card title="Erased">Only the signed entry is kept.</Card> : <Arguments text={text} />}
          {input && <Arguments title="What the rules were given" text={writeJson(input)} />}
        </div>
        <div>
          {!receipt.erased && <Reasons verdict={verdict} reasons={receipt.reasons} />}
          {evidence && <EvidenceCard evidence={evidence} />}
          <Card title="Record">
            <Facts of={{ ...record, Call: call_digest, Rules: bundle_digest }} />
          </Card>
          <Card title="Signed entry (JWS)">
            <p class="digest">{receipt.jws}</p>
          </Card>
        </div>
      </div>
    </>
  );
}

export function ReceiptPage({ session: { client }, id }: { session: ConsoleSession; id: string }): VNode {
  const { value, error } = useReading<Receipt>(id, { read: () => client.get(pathOf("receipts", id)) });
  return (
    <main class="page">
      <Problem error={error} />
      {value && <Details receipt={value} />}
    </main>
  );
}
