// `countersign approvals show`

import { type GatewayClient, pathOf } from "../../api/client.ts";
import type { Hold } from "../../approvals/view.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../json.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { describeHold } from "./describe.ts";

/** Within the client's patience, and that of most proxies. */
const POLL_SECONDS = 25;

export async function printHold(client: GatewayClient, hold: Hold): Promise<void> {
  const together = await client.list<Hold>("/v1/approvals", { choice_id: hold.choice_id });
  console.log(describeHold(hold, together.items.reverse()));
}

export async function show(id: string, options: RemoteOptions & { wait?: number }): Promise<void> {
  const client = await connect(options);
  const until = Date.now() + (options.wait ?? 0) * 1000;
  let hold: Hold;
  do {
    const wait = Math.min(POLL_SECONDS, Math.max(0, until - Date.now()) / 1000);
    hold = await client.get(pathOf("approvals", id), { wait });
  } while (hold.status === "pending" && Date.now() < until);

  if (options.json) printJson(hold);
  else await printHold(client, hold);
  if (options.wait === undefined || hold.status === "approved" || hold.status === "released") return;
  process.exitCode = hold.status === "pending" ? EXIT.stillPending : EXIT.willNotRun;
}
