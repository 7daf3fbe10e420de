// A hold as a Slack message. Text that is not the gateway's own goes only into preformatted rich text, which Slack shows
// as it is: it cannot mention, link or format.

import type { KnownBlock } from "@slack/web-api";
import { holdUrl } from "../approvals/events.ts";
import type { Hold } from "../approvals/view.ts";
import { outline } from "../base/json/outline.ts";
import { findSecrets } from "../base/secrets.ts";
import { visible, visibleLines } from "../base/text.ts";
import { termLines } from "../console/wording.ts";

/** Within Slack's 3,000 characters for a block, and short enough that no part of a call hides far below the rest. */
const MAX_CHARACTERS = 2900;
const MAX_LINES = 40;
const MAX_SIBLINGS = 10;

export interface PostedHold extends Hold {
  /** The other calls that the model made with it. Their arguments are left out, since they may be for other channels. */
  siblings: { name: string; editor: string | undefined }[];
}

const fits = (text: string): boolean => text.length <= MAX_CHARACTERS && text.split("\n").length <= MAX_LINES;

const literal = (text: string): KnownBlock => ({
  type: "rich_text",
  elements: [{ type: "rich_text_preformatted", elements: [{ type: "text", text }] }],
});
const section = (text: string): KnownBlock => ({ type: "section", text: { type: "mrkdwn", text, verbatim: true } });

/** The call and its reasons, or why they are left out. A hold that is not shown cannot be approved in Slack. */
type Shown = { texts: string[] } | { omission: string };

function siblingLines({ siblings }: PostedHold): string[] {
  if (siblings.length === 0) return [];
  const named = siblings.slice(0, MAX_SIBLINGS).map(({ name, editor }) => {
    return `${JSON.stringify(name)}${editor === undefined ? "" : ` (edited by ${editor})`}`;
  });
  const more = siblings.length > MAX_SIBLINGS ? ` and ${siblings.length - MAX_SIBLINGS} more` : "";
  return [`Made together with ${named.join(", ")}${more}, which the console shows`];
}

export function shownOf(hold: PostedHold): Shown {
  const { name, arguments: text, reasons, principal, user_id, edit } = hold;
  const asked = `Asked by ${principal}${user_id === null ? "" : ` for ${user_id}`}`;
  const edited = edit ? [`Edited by ${edit.by}: the model proposed other arguments`] : [];
  const lines = [asked, ...edited, ...siblingLines(hold), ...reasons.map(({ message }) => `- ${message}`)];
  const call = `${visible(name)}\n${visibleLines(text)}`;
  const grounds = lines.map(visible).join("\n");
  // The reasons are left out with the call, since one may quote too little of a secret for it to be found.
  if (!fits(call) || !fits(grounds)) return { omission: "This call is too long to show whole here." };
  // Without JSON's escapes, and with each name, since some secrets are known only by what they are called.
  const decoded = outline(text)?.map((row) => `${row.label} = ${row.text}`) ?? [];
  if (findSecrets([name, text, ...decoded, ...lines].join("\n")).length > 0) {
    return { omission: "This call seems to contain a secret, so it is not shown here." };
  }
  return { texts: [call, grounds] };
}

function buttons({ id, call_digest, round }: Hold, approvable: boolean): KnownBlock {
  const value = [id, call_digest, ...(round > 1 ? [round] : [])].join(" ");
  const button = (action_id: string, text: string, style: "primary" | "danger") =>
    ({ type: "button", action_id, style, value, text: { type: "plain_text", text } }) as const;
  const deny = button("deny", "Deny", "danger");
  return { type: "actions", elements: approvable ? [button("approve", "Approve", "primary"), deny] : [deny] };
}

export function messageFor(hold: PostedHold, baseUrl: string): { text: string; blocks: KnownBlock[] } {
  const shown = shownOf(hold);
  const isPending = hold.status === "pending";
  const text = isPending ? "A tool call is waiting for approval" : `A held tool call is ${hold.status}`;
  const votes = hold.votes.map(({ principal, decision, reuse, revoked }) => {
    const notes = `${reuse ? " for later calls too" : ""}${revoked ? " (key revoked)" : ""}`;
    return `${decision === "deny" ? "Denied" : "Approved"} by ${principal}${notes}`;
  });
  const progress = [...termLines(hold), ...votes].map(visible).join("\n").slice(0, MAX_CHARACTERS);
  const seconds = Math.floor(Date.parse(hold.expires_at) / 1000);
  const expiry = isPending ? ` Expires <!date^${seconds}^{date_short_pretty} at {time}|${hold.expires_at}>.` : "";
  const link = (id: string, words: string): string => `<${holdUrl(baseUrl, id)}|${words}>.`;
  const edit = hold.superseded_by
    ? ` An approver edited this call, so it will not run. ${link(hold.superseded_by, "Open the edit")}`
    : "";
  const blocks = [
    section(`*${text}*`),
    ...("texts" in shown ? shown.texts.map(literal) : [section(shown.omission)]),
    literal(progress),
    section(`${link(hold.id, "Open it in the console")}${expiry}${edit}`),
    ...(isPending ? [buttons(hold, "texts" in shown)] : []),
  ];
  return { text, blocks };
}
