// Keeps each hold's messages in Slack up to date, from the outbox of approval events. No request waits for it.

import { setTimeout as delay } from "node:timers/promises";
import type { WebClient } from "@slack/web-api";
import { and, eq, lte, sql } from "drizzle-orm";
import type { StoredEvent } from "../approvals/events.ts";
import type { HoldNotifier } from "../approvals/notifier.ts";
import { firstIdOf, liveVoterKeys, selectHolds } from "../approvals/rows.ts";
import { openedWith } from "../approvals/siblings.ts";
import { type Hold, holdOf } from "../approvals/view.ts";
import { inSeconds, WebhookOutbox } from "../approvals/webhooks/outbox.ts";
import { messageOf } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import type { Log } from "../base/log.ts";
import type { SlackSettings } from "../base/settings/people.ts";
import { anonymous } from "../identity/caller.ts";
import type { Db } from "../store/database.ts";
import { holds } from "../store/schema/approvals.ts";
import { slackMessages, slackTurns } from "../store/schema/slack.ts";
import { refusalOf, slackClient } from "./client.ts";
import { messageFor, type PostedHold } from "./message.ts";

/** Slack takes about one message a second. */
const PAUSE_SECONDS = 1;
/** Longer than a call can take. After a crash, other replicas wait this long. */
const TURN_SECONDS = 15;
const TURN_POLL_MS = 200;
/** For the call in flight at shutdown. A post that is cut off may appear all the same, and could never be updated. */
const DRAIN_MS = 5000;
/** Refusals of an update that no retry can change. */
const GONE = ["message_not_found", "cant_update_message", "edit_window_closed", "is_inactive", "channel_not_found"];

export interface PosterDeps {
  db: Db;
  notifier: HoldNotifier;
  log: Log;
  publicUrl(): string;
}

/** Nothing once retention has erased it. */
export async function findHold(db: Db, tenant: string, id: string): Promise<PostedHold | undefined> {
  const [stored] = await selectHolds(db, and(eq(holds.tenant, tenant), eq(holds.id, id)));
  if (!stored) return undefined;
  // Read after the hold, so that a button never has a later round than the calls that are named beside it.
  const siblings = (await openedWith(db, stored))
    .filter((other) => firstIdOf(other) !== firstIdOf(stored))
    .map(({ call }) => ({ name: call.call.name, editor: call.edit?.by }));
  return { ...holdOf(stored, anonymous(tenant), await liveVoterKeys(db, [stored])), siblings };
}

function channelsFor({ terms }: Hold, channels: Record<string, string>): string[] {
  return terms.flatMap(({ group = "*" }) => channels[Object.hasOwn(channels, group) ? group : "*"] ?? []);
}

export class SlackPoster {
  readonly #deps: PosterDeps;
  readonly #settings: SlackSettings;
  readonly #outbox: WebhookOutbox;
  readonly #closing = new AbortController();
  readonly #drained = new AbortController();
  readonly #slack: WebClient;
  #running: Promise<void> | undefined;
  /** The cause that was last logged, so that a run of failures is one line. */
  #failure = "";

  constructor(deps: PosterDeps, settings: SlackSettings) {
    this.#deps = deps;
    this.#settings = settings;
    this.#outbox = new WebhookOutbox(deps.db, { tenant: settings.tenant, url: "slack" });
    this.#slack = slackClient(settings, this.#drained.signal);
  }

  get tenant(): string {
    return this.#settings.tenant;
  }

  backlog(): Promise<number> {
    return this.#outbox.backlog();
  }

  /** Call it before any request is served, so that no hold is missed. */
  async open(): Promise<void> {
    await this.#outbox.open();
    await this.#deps.db.insert(slackTurns).values({ tenant: this.tenant, free_at: sql`now()` }).onConflictDoNothing();
  }

  /** Call it once the gateway's address is known. */
  start(): void {
    this.#running = this.#outbox.serve(this.#deps.notifier, this.#closing.signal, () =>
      this.#deliverNext().catch((error: unknown) => this.#report(error)),
    );
  }

  async close(): Promise<void> {
    this.#closing.abort();
    const timer = setTimeout(() => this.#drained.abort(), DRAIN_MS);
    await this.#running;
    clearTimeout(timer);
  }

  async #deliverNext(): Promise<"idle" | "delivered"> {
    const { db } = this.#deps;
    await this.#outbox.fill();
    const [event] = await this.#outbox.take(1);
    if (!event) return "idle";
    const hold = await findHold(db, this.tenant, event.hold_id);
    const posted = await db.select().from(slackMessages).where(this.#messagesOf(event));
    const wanted = hold ? channelsFor(hold, this.#settings.channels) : [];
    let failed = false;
    // A channel that refuses does not keep the message from the others.
    for (const channel of new Set([...wanted, ...posted.map(({ channel }) => channel)])) {
      await this.#inTurn(() => this.#bringUpToDate(event, channel)).catch((error: unknown) => {
        failed = true;
        this.#report(error, channel);
      });
    }
    await (failed ? this.#outbox.failed([event.id]) : this.#outbox.delivered([event.id]));
    return "delivered";
  }

  /** `work` answers whether it called Slack. */
  async #inTurn(work: () => Promise<boolean>): Promise<void> {
    const { signal } = this.#closing;
    const freeIn = (seconds: number, ifFree = false) =>
      this.#deps.db
        .update(slackTurns)
        .set({ free_at: inSeconds(seconds) })
        .where(and(eq(slackTurns.tenant, this.tenant), ifFree ? lte(slackTurns.free_at, sql`now()`) : undefined));
    while ((await freeIn(TURN_SECONDS, true)).rowCount === 0) await delay(TURN_POLL_MS, undefined, { signal });
    let pause = PAUSE_SECONDS;
    try {
      // Less than nothing, since the column rounds to a millisecond.
      if (!(await work())) pause = -1;
    } catch (error) {
      pause = Math.max(pause, (error as { retryAfter?: number }).retryAfter ?? 0);
      throw error;
    } finally {
      await freeIn(pause);
    }
  }

  /** By the hold as it is now and not as the event found it, so that a late or repeated event does no harm. */
  async #bringUpToDate(event: StoredEvent, channel: string): Promise<boolean> {
    const { db, publicUrl } = this.#deps;
    const which = and(this.#messagesOf(event), eq(slackMessages.channel, channel));
    const [posted] = await db.select().from(slackMessages).where(which);
    const hold = await findHold(db, this.tenant, event.hold_id);
    if (!hold || (!posted && hold.status !== "pending")) return false;
    const message = { channel, ...messageFor(hold, publicUrl()) };
    const digest = digestOf(JSON.stringify(message));
    if (posted?.digest === digest) return false;
    if (posted) {
      await this.#slack.chat.update({ ...message, ts: posted.ts }).catch((error: unknown) => {
        if (!GONE.includes(refusalOf(error) ?? "")) throw error;
      });
      await db.update(slackMessages).set({ digest }).where(which);
    } else {
      const { ts = "" } = await this.#slack.chat.postMessage({ ...message, unfurl_links: false, unfurl_media: false });
      await db.insert(slackMessages).values({ tenant: this.tenant, hold_id: hold.id, channel, ts, digest });
    }
    this.#failure = "";
    return true;
  }

  #messagesOf({ tenant, hold_id }: StoredEvent) {
    return and(eq(slackMessages.tenant, tenant), eq(slackMessages.hold_id, hold_id));
  }

  #report(error: unknown, channel?: string): "failed" {
    const cause = messageOf(error);
    if (cause !== this.#failure && !this.#closing.signal.aborted) {
      this.#deps.log.warn({ channel, err: error }, "posting to Slack is failing, and will be retried");
    }
    this.#failure = cause;
    return "failed";
  }
}
