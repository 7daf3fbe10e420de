// `countersign approvals list`

import type { Hold } from "../../approvals/view.ts";
import { timeLeft, votesNeeded } from "../../console/wording.ts";
import { printJson } from "../json.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { table } from "../table.ts";

interface Options extends RemoteOptions {
  status: string;
  mine?: boolean;
  tool?: string;
  principal?: string;
  limit: number;
}

const PREVIEW = 48;
const preview = (text: string): string => (text.length > PREVIEW ? `${text.slice(0, PREVIEW - 1)}…` : text);

export async function list(options: Options): Promise<void> {
  const { mine, tool, principal, limit } = options;
  const status = options.status === "all" ? undefined : options.status;
  const client = await connect(options);
  const page = await client.list<Hold>("/v1/approvals", { status, mine, tool, principal }, limit);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return console.log(status ? `No ${status} holds.` : "No holds.");
  console.log(
    table(page.items, {
      id: (hold) => hold.id,
      status: (hold) => hold.status,
      tool: (hold) => preview(hold.name),
      requester: (hold) => hold.principal,
      needs: (hold) => votesNeeded(hold) || null,
      left: (hold) => (hold.finished_at || hold.status === "expired" ? null : timeLeft(hold, Date.now())),
      arguments: (hold) => preview(hold.arguments.replace(/\s*\n\s*/g, " ")),
    }),
  );
  if (page.next_cursor) console.error("There are more. Raise --limit, or filter.");
}
