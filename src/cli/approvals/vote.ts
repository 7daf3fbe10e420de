// `countersign approvals approve` and `deny`

import { pathOf } from "../../api/client.ts";
import type { Hold } from "../../approvals/view.ts";
import type { VoteRequest } from "../../approvals/vote.ts";
import { counted } from "../../base/text.ts";
import { votesNeeded } from "../../console/wording.ts";
import { agrees } from "../confirm.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { printHold } from "./read.ts";

interface Options extends RemoteOptions {
  comment?: string;
  digest?: string;
  yes?: boolean;
}

function outcomeOf(hold: Hold): string {
  if (hold.status !== "pending") return `The hold is ${hold.status}.`;
  return `Your approval is recorded. The hold needs ${counted(votesNeeded(hold), "more approval")}.`;
}

export async function vote(decision: VoteRequest["decision"], id: string, options: Options): Promise<void> {
  const { comment, digest, json, yes } = options;
  const client = await connect(options);
  const path = pathOf("approvals", id);
  const hold = await client.get<Hold>(path);
  if (!json) await printHold(client, hold);

  const asks = process.stdin.isTTY && process.stdout.isTTY && !json && !yes && digest === undefined;
  if (
    asks &&
    !hold.vote_refusal &&
    !(await agrees(`${decision === "approve" ? "Approve" : "Deny"} this call?`, "the call"))
  ) {
    console.error("No vote was cast.");
    process.exitCode = EXIT.failed;
    return;
  }
  const request: VoteRequest = { decision, call_digest: digest ?? hold.call_digest, comment };
  const voted = await client.post<Hold>(`${path}/votes`, request);
  if (json) printJson(voted);
  else console.log(`\n${outcomeOf(voted)}`);
}
