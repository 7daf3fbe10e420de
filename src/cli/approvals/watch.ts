// `countersign approvals watch`

import { setTimeout as sleep } from "node:timers/promises";
import { isPassing } from "../../api/client.ts";
import type { ApprovalEvent } from "../../approvals/events.ts";
import { visible } from "../../base/visible.ts";
import { printJson } from "../json.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { whileWatched } from "../signals.ts";

const RETRY_MS = 1000;

function lineOf({ type, timestamp, data }: ApprovalEvent): string {
  const change = type.replace("approval.", "").padEnd(8);
  return visible([timestamp, change, data.id, data.verdict.padEnd(5), data.name].join("  "));
}

export async function watch(options: RemoteOptions & { after?: string }): Promise<void> {
  const client = await connect(options);
  const { signal } = whileWatched();

  let { after } = options;
  let state: "starting" | "watching" | "lost" = "starting";
  while (!signal.aborted) {
    try {
      const headers = after === undefined ? undefined : { "last-event-id": after };
      for await (const { id, data } of client.events("/v1/approvals/events", { headers, signal })) {
        after = id ?? after;
        if (state !== "watching") console.error(`Watching ${client.url}`);
        state = "watching";
        if (data === undefined) continue;
        if (options.json) printJson({ id, ...(data as ApprovalEvent) });
        else console.log(lineOf(data as ApprovalEvent));
      }
    } catch (error) {
      if (signal.aborted) return;
      if (state === "starting" || !isPassing(error)) throw error;
    }
    if (state === "watching") console.error("The connection was lost. Reconnecting; no event will be missed.");
    state = "lost";
    await sleep(RETRY_MS);
  }
}
