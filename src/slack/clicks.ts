// Turns a click on Approve or Deny into a vote, once Slack's signature and the person are both known to be good.

import { createHmac, timingSafeEqual } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { type Static, Type } from "@sinclair/typebox";
import type { UsersInfoResponse, WebClient } from "@slack/web-api";
import { holdUrl } from "../approvals/events.ts";
import { readHold } from "../approvals/rows.ts";
import { ineligibility } from "../approvals/terms.ts";
import { VoteDecision } from "../approvals/view.ts";
import { vote } from "../approvals/vote.ts";
import { CountersignError, notFound } from "../base/errors.ts";
import { Name, shapeReader } from "../base/json/shape.ts";
import type { SlackSettings } from "../base/settings/people.ts";
import { visible } from "../base/text.ts";
import { addressOf, type Caller, samePerson } from "../identity/caller.ts";
import { approverKeysOf } from "../identity/sessions.ts";
import { slackClient } from "./client.ts";
import { type PostedHold, shownOf } from "./message.ts";
import { findHold, type PosterDeps } from "./poster.ts";

const MAX_AGE_SECONDS = 300;
/** Slack shows an error unless it is answered within three seconds. */
const ANSWER_MS = 2000;

const Click = Type.Object({
  type: Type.Literal("block_actions"),
  user: Type.Object({ id: Name() }),
  channel: Type.Object({ id: Name() }),
  actions: Type.Array(Type.Object({ action_id: VoteDecision, value: Name() }), { minItems: 1, maxItems: 1 }),
});
type Click = Static<typeof Click>;
const clicks = shapeReader(Click);

export type ClickDeps = PosterDeps & Parameters<typeof vote>[0];

export interface SignedRequest {
  timestamp: string | undefined;
  signature: string | undefined;
  readBody(): Promise<Buffer>;
}

const refused = (why: string): CountersignError => new CountersignError("vote_not_allowed", why);

/** Throws unless Slack sent it in the last five minutes. */
async function verifiedBody(
  { timestamp = "", signature = "", readBody }: SignedRequest,
  secret: string,
): Promise<string> {
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_AGE_SECONDS)) {
    throw new CountersignError(
      "invalid_signature",
      "X-Slack-Request-Timestamp is missing, or not within five minutes.",
    );
  }
  const body = await readBody();
  const expected = Buffer.from(
    `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:`).update(body).digest("hex")}`,
  );
  const given = Buffer.from(signature);
  if (given.length === expected.length && timingSafeEqual(given, expected)) return body.toString();
  throw new CountersignError("invalid_signature", "X-Slack-Signature does not match slack.signing_secret.");
}

function clickIn(body: string): Click | undefined {
  try {
    return clicks.parse(JSON.parse(new URLSearchParams(body).get("payload") ?? ""));
  } catch {
    return undefined;
  }
}

/** Guests and people of other companies share channels too, and their addresses are not the workspace's to vouch for. */
function isFullMember(user: NonNullable<UsersInfoResponse["user"]>, workspace: string): boolean {
  const belongs = user.team_id === workspace || user.enterprise_user?.teams?.includes(workspace) === true;
  const { deleted, is_bot, is_app_user, is_restricted, is_ultra_restricted, is_stranger, is_invited_user } = user;
  const isOutsider = deleted || is_bot || is_app_user || is_restricted || is_ultra_restricted || is_stranger;
  return belongs && !isOutsider && !is_invited_user && user.is_email_confirmed !== false;
}

function checkApproval(hold: PostedHold, voter: Caller): void {
  if (hold.status !== "pending") throw refused(`The hold is already ${hold.status}.`);
  if (hold.votes.some(({ principal, revoked }) => samePerson(principal, voter.principal) && !revoked)) {
    throw refused("You have already approved this call.");
  }
  if ("omission" in shownOf(hold)) throw refused("This call is not shown here, so approve it in the console.");
}

export class SlackClicks {
  readonly #deps: ClickDeps;
  readonly #settings: SlackSettings;
  readonly #closing = new AbortController();
  readonly #slack: WebClient;
  /** By the person and the button, so that a double click is one. */
  readonly #running = new Map<string, Promise<unknown>>();

  constructor(deps: ClickDeps, settings: SlackSettings) {
    this.#deps = deps;
    this.#settings = settings;
    this.#slack = slackClient(settings, this.#closing.signal);
  }

  /** Resolves in time for Slack, even if the vote takes longer. Anything but a click on a hold's button is ignored. */
  async receive(request: SignedRequest): Promise<void> {
    const click = clickIn(await verifiedBody(request, this.#settings.signing_secret));
    if (!click) return;
    const key = JSON.stringify([click.user.id, click.actions.map(({ action_id, value }) => [action_id, value])]);
    if (this.#running.has(key)) return;
    const work = this.#vote(click)
      .catch((error: unknown) => this.#explain(click, error))
      .finally(() => this.#running.delete(key));
    this.#running.set(key, work);
    await Promise.race([work, delay(ANSWER_MS, undefined, { ref: false })]);
  }

  async close(): Promise<void> {
    await Promise.race([Promise.all(this.#running.values()), delay(ANSWER_MS, undefined, { ref: false })]);
    this.#closing.abort();
    await Promise.all(this.#running.values());
  }

  async #vote({ user, actions }: Click): Promise<void> {
    const { action_id: decision, value } = actions[0] as Click["actions"][0];
    const [id = "", call_digest = "", round = 1] = value.split(" ");
    const { db } = this.#deps;
    const { tenant } = this.#settings;
    const keys = await this.#keysOf(user.id);
    const [stored, hold] = [await readHold(db, tenant, id), await findHold(db, tenant, id)];
    if (!hold) throw notFound("hold", id);
    if (hold.superseded_by) {
      const page = holdUrl(this.#deps.publicUrl(), hold.superseded_by);
      throw refused(`An approver has edited this call. Vote on the edit: ${page}`);
    }
    const voter = keys.find((key) => ineligibility(stored, key) === undefined) ?? (keys[0] as Caller);
    if (decision === "approve") checkApproval(hold, voter);
    await vote(this.#deps, { ...voter, via: "slack" }, id, { decision, call_digest, round: Number(round) });
  }

  /** At least one. */
  async #keysOf(userId: string): Promise<Caller[]> {
    const { tenant, workspace, max_age_hours } = this.#settings;
    const { user } = await this.#slack.users.info({ user: userId });
    if (!user || !isFullMember(user, workspace)) throw refused("Only full members of this workspace can vote.");
    const address = addressOf(user.profile?.email);
    if (!address) throw refused("Slack gave no e-mail address for you. The app needs the scope users:read.email.");
    const keys = await approverKeysOf(this.#deps.db, tenant, address, max_age_hours);
    if (keys.length > 0) return keys;
    const page = `${this.#deps.publicUrl()}/console/`;
    throw refused(
      `${address} has no approver key and no recent sign-in as an approver. Sign in at ${page} and click again.`,
    );
  }

  /** To the person who clicked alone. The request's own `response_url` is not used: only settings name addresses. */
  async #explain({ user, channel }: Click, error: unknown): Promise<void> {
    const { log } = this.#deps;
    const isRefusal = error instanceof CountersignError && error.status < 500;
    if (!isRefusal) log.warn({ err: error }, "a vote from Slack failed");
    const text = "Your click was not counted.";
    const why = isRefusal ? visible(error.message).slice(0, 1000) : "Try again, or use the console.";
    const blocks = [{ type: "section", text: { type: "plain_text", text: `${text} ${why}`, emoji: false } }];
    await this.#slack.chat
      .postEphemeral({ channel: channel.id, user: user.id, text, blocks })
      .catch((err: unknown) => log.warn({ err }, "a refused click could not be explained in Slack"));
  }
}
