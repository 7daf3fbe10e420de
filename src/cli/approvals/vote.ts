// `countersign approvals approve` and `deny`

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../../api/client.ts";
import type { Hold } from "../../approvals/view.ts";
import type { VoteRequest } from "../../approvals/vote.ts";
import { counted } from "../../base/text.ts";
import { votesNeeded } from "../../console/wording.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { printHold } from "./read.ts";

interface Options extends RemoteOptions {
  comment?: string;
  digest?: string;
  yes?: boolean;
}

/** Long enough to read what a terminal has stored up. */
const DRAIN_MS = 100;

/** Drops what was typed before the call was on screen, which is no answer to it. Says whether there was any. */
async function dropEarlyInput(): Promise<boolean> {
  let typed = "";
  const take = (bytes: Buffer): void => {
    typed += bytes;
  };
  // In raw mode, a line that has not been ended is read too.
  process.stdin.setRawMode(true).on("data", take);
  await sleep(DRAIN_MS);
  process.stdin.off("data", take).pause().setRawMode(false);
  if (typed.includes("\x03")) process.kill(process.pid, "SIGINT");
  return typed !== "";
}

async function agrees(question: string): Promise<boolean> {
  if (await dropEarlyInput()) console.log("\nWhat you typed before the call was shown is ignored.");
  process.stdout.write(`\n${question} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) {
    process.stdin.destroy();
    return /^y(es)?$/i.test(answer.trim());
  }
  return false;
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
  if (asks && !hold.vote_refusal && !(await agrees(`${decision === "approve" ? "Approve" : "Deny"} this call?`))) {
    console.error("No vote was cast.");
    process.exitCode = EXIT.failed;
    return;
  }
  const request: VoteRequest = { decision, call_digest: digest ?? hold.call_digest, comment };
  const voted = await client.post<Hold>(`${path}/votes`, request);
  if (json) printJson(voted);
  else console.log(`\n${outcomeOf(voted)}`);
}
