// `countersign approvals approve` and `deny`

import { pathOf } from "../../api/client.ts";
import type { Hold } from "../../approvals/view.ts";
import type { VoteRequest } from "../../approvals/vote.ts";
import { counted } from "../../base/text.ts";
import { timeLeft, votesNeeded } from "../../console/wording.ts";
import { agrees } from "../confirm.ts";
import { EXIT } from "../exit.ts";
import { fields, printJson } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { argumentLines, printHold } from "./read.ts";

interface Options extends RemoteOptions {
  comment?: string;
  digest?: string;
  round?: number;
  yes?: boolean;
  arguments?: string;
  argumentsFile?: string;
  reuse?: boolean;
}

function outcomeOf(hold: Hold): string {
  if (hold.standing_until) {
    const span = timeLeft({ expires_at: hold.standing_until }, Date.now());
    return `The hold is ${hold.status}, and covers later calls for ${span}. End that with: countersign approvals revoke ${hold.id}`;
  }
  if (hold.status !== "pending") return `The hold is ${hold.status}.`;
  if (hold.votes.length === 0) return "It would pass a budget, so it is not yet approved. Read it, and vote on it.";
  return `Your approval is recorded. The hold needs ${counted(votesNeeded(hold), "more approval")}.`;
}

export async function vote(decision: VoteRequest["decision"], id: string, options: Options): Promise<void> {
  const { comment, digest, json, yes, reuse, argumentsFile: file } = options;
  const edited =
    file === undefined ? options.arguments : (await import("../../base/settings/file.ts")).readText(file).trim();
  const client = await connect(options);
  const path = pathOf("approvals", id);
  const hold = await client.get<Hold>(path);
  if (!json) await printHold(client, hold);
  if (!json && edited !== undefined) console.log(`\n${fields({ "Your edit": argumentLines(edited) })}`);

  const what = edited !== undefined ? "your edit" : reuse ? "this call, and later ones of its kind" : "this call";
  const asks = process.stdin.isTTY && process.stdout.isTTY && !json && !yes && digest === undefined;
  if (
    asks &&
    !hold.vote_refusal &&
    !(await agrees(`${decision === "approve" ? "Approve" : "Deny"} ${what}?`, "the call"))
  ) {
    console.error("No vote was cast.");
    process.exitCode = EXIT.failed;
    return;
  }
  // Whoever is not asked has decided before this reading of the hold.
  const read = { call_digest: digest ?? hold.call_digest, round: options.round ?? (asks ? hold.round : undefined) };
  const request: VoteRequest = { decision, ...read, comment, arguments: edited, reuse };
  const voted = await client.post<Hold>(`${path}/votes`, request);
  if (json) printJson(voted);
  else console.log(`\n${voted.id === id ? "" : `Your edit is hold ${voted.id}. `}${outcomeOf(voted)}`);
}
