// `countersign receipts list`

import type { Receipt } from "../../receipts/receipt.ts";
import { preview, printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

type Filter = "session" | "user" | "verdict" | "outcome" | "tool" | "principal";

type Options = RemoteOptions & Partial<Record<Filter, string>> & { since?: Date; until?: Date; limit: number };

export async function list(options: Options): Promise<void> {
  const { session: session_id, user: user_id, verdict, outcome, tool, principal, since, until, limit } = options;
  const client = await connect(options);
  const period = { since: since?.toISOString(), until: until?.toISOString() };
  const query = { session_id, user_id, verdict: verdict?.toUpperCase(), outcome, tool, principal, ...period };
  const page = await client.list<Receipt>("/v1/receipts", query, limit);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return console.log("No receipts.");
  console.log(
    table(page.items, {
      id: (receipt) => receipt.id,
      time: (receipt) => receipt.created_at,
      verdict: (receipt) => receipt.verdict,
      outcome: (receipt) => receipt.outcome,
      tool: (receipt) => preview(receipt.tool),
      requester: (receipt) => receipt.principal,
      "end user": (receipt) => receipt.user_id,
      session: (receipt) => receipt.session_id,
    }),
  );
  if (page.next_cursor) console.error("There are more. Raise --limit, or filter.");
}
