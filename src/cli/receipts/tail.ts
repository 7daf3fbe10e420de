// `countersign receipts tail`

import { setTimeout as delay } from "node:timers/promises";
import { isPassing } from "../../api/client.ts";
import { messageOf } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import type { TailEntry, TailPage } from "../../receipts/tail.ts";
import { printJson } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { whileWatched } from "../signals.ts";

const PAGE = 500;
const POLL_MS = 1000;

function printLine({ created_at, cursor, kind, tool, claims }: TailEntry): void {
  const what = [claims.verdict, tool, claims.decision, claims.change, claims.name, claims.principal];
  console.log(visible([created_at, cursor, kind, ...what].filter(Boolean).join("  ")));
}

export async function tail(options: RemoteOptions & { after?: string; follow: boolean }): Promise<void> {
  const client = await connect(options);
  const { signal } = whileWatched();
  let { after } = options;
  for (let reached = false, failing = false; !signal.aborted; ) {
    try {
      const { items, cursor } = await client.get<TailPage>("/v1/receipts/tail", { after, limit: PAGE });
      for (const entry of items) (options.json ? printJson : printLine)(entry);
      [after, reached, failing] = [cursor ?? undefined, true, false];
      if (items.length > 0) continue;
      if (!options.follow) return;
    } catch (error) {
      // A wrong address must not look like a quiet ledger.
      if (!reached || !options.follow || !isPassing(error)) throw error;
      if (!failing) console.error(`${visible(messageOf(error))} Trying again.`);
      failing = true;
    }
    await delay(POLL_MS, undefined, { signal }).catch(() => {});
  }
}
