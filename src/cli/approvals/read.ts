// `countersign approvals list`, `show` and `watch`: holds as text for a terminal.

import { setTimeout as sleep } from "node:timers/promises";
import { type GatewayClient, isPassing, pathOf } from "../../api/client.ts";
import type { ApprovalEvent } from "../../approvals/events.ts";
import type { Hold } from "../../approvals/view.ts";
import { labelOf, outline } from "../../base/json/outline.ts";
import { writeJson } from "../../base/json/value.ts";
import { visible } from "../../base/text.ts";
import { describeUsage, reuseOffer, termLines, timeLeft, trackRecord, votesNeeded } from "../../console/wording.ts";
import { EXIT } from "../exit.ts";
import { fields, preview, printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { whileWatched } from "../signals.ts";

export function argumentLines(text: string): string[] {
  const rows = outline(text);
  if (!rows?.length) return text.split("\n");
  return rows.map((row) => {
    const value = { string: ` ${JSON.stringify(row.text)}`, literal: ` ${row.text}`, group: "" }[row.kind];
    return `${"  ".repeat(row.depth)}${labelOf(row)}:${value}${row.repeated ? "  (repeated key)" : ""}`;
  });
}

function voteLine({ principal, decision, comment, revoked, reuse }: Hold["votes"][number]): string {
  const vote = `${principal} ${decision === "approve" ? "approved" : "denied"}${reuse ? " for reuse" : ""}${revoked ? " (key since revoked)" : ""}`;
  return comment ? `${vote}: ${comment}` : vote;
}

/** The call comes last, next to the question, so that a long message cannot push it off the screen. */
function describeHold(hold: Hold, together: Hold[]): string {
  const { policy_key, action_key, context, outcomes } = hold.evidence;
  const offer = reuseOffer(hold);
  const live = hold.status === "pending" || hold.status === "approved";
  return fields({
    Hold: hold.id,
    Status: hold.caller_waiting ? `${hold.status}, and the caller is waiting` : hold.status,
    "Time left": live ? timeLeft(hold, Date.now()) : undefined,
    Requester: hold.principal,
    Protocol: hold.protocol,
    "End user": hold.user_id ?? undefined,
    "User asked": hold.last_user_message.split(/\r?\n/),
    Verdict: hold.verdict,
    Reasons: hold.reasons.map(({ code, message }) => `${message} (${code})`),
    Budgets: hold.budgets.map(describeUsage),
    Policy: [policy_key, action_key].filter(Boolean).join(" / "),
    Context: Object.keys(context).length > 0 ? writeJson(context) : undefined,
    Evidence: trackRecord(outcomes),
    Terms: hold.status === "blocked" ? undefined : termLines(hold),
    Votes: hold.votes.map(voteLine),
    "Covered by": hold.reuse_of ?? undefined,
    "Stands until": hold.standing_until ?? undefined,
    "Edited into": hold.superseded_by ?? undefined,
    "Edited by": hold.edit ? `${hold.edit.by}, from ${hold.edit.of}` : undefined,
    "Model wrote": hold.edit ? argumentLines(hold.edit.proposed) : undefined,
    Editing: hold.editable ? "approve with --arguments to change the call" : undefined,
    Reuse: offer && `approve with --reuse to cover ${offer}`,
    "Made with": together
      .filter(({ id, status }) => id !== hold.id && id !== hold.superseded_by && status !== "superseded")
      .map(({ id, status, name }) => `${id} ${status} ${name}`),
    Round: hold.round > 1 ? `${hold.round}, which a script approves with --round ${hold.round}` : undefined,
    Digest: hold.call_digest,
    Tool: hold.name,
    Arguments: argumentLines(hold.arguments),
  });
}

interface Options extends RemoteOptions {
  status: string;
  mine?: boolean;
  tool?: string;
  principal?: string;
  limit: number;
}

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

/** Within the client's timeout, and that of most proxies. */
const POLL_SECONDS = 25;

export async function printHold(client: GatewayClient, hold: Hold): Promise<void> {
  const together = await client.list<Hold>("/v1/approvals", { choice_id: hold.choice_id });
  console.log(describeHold(hold, together.items.reverse()));
}

export async function show(id: string, options: RemoteOptions & { wait?: number }): Promise<void> {
  const client = await connect(options);
  const until = Date.now() + (options.wait ?? 0) * 1000;
  let hold: Hold | undefined;
  do {
    const wait = Math.min(POLL_SECONDS, Math.max(0, until - Date.now()) / 1000);
    // A wait follows an edit to its new hold.
    hold = (await client.get(pathOf("approvals", hold?.id ?? id), { wait })) as Hold;
  } while (hold.status === "pending" && Date.now() < until);

  if (options.json) printJson(hold);
  else await printHold(client, hold);
  if (options.wait === undefined || hold.status === "approved" || hold.status === "released") return;
  process.exitCode = hold.status === "pending" ? EXIT.stillPending : EXIT.willNotRun;
}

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
