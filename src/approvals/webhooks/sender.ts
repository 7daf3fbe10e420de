// Delivers one webhook's events as Standard Webhooks, at least once. No request waits for it.

import { setMaxListeners } from "node:events";
import { Webhook as WebhookSigner } from "standardwebhooks";
import { request } from "undici";
import { outboundAgent } from "../../base/http/dispatcher.ts";
import { retryAfterSeconds } from "../../base/http/retry-after.ts";
import type { Log } from "../../base/log.ts";
import type { Webhook } from "../../base/settings/operations.ts";
import type { Db } from "../../store/database.ts";
import { eventOf, type StoredEvent } from "../events.ts";
import type { HoldNotifier } from "../notifier.ts";
import { type DeliveryOutcome, WebhookOutbox } from "./outbox.ts";

const BATCH = 32;
const BATCH_MS = 10_000;

interface Deps {
  db: Db;
  notifier: HoldNotifier;
  log: Log;
  publicUrl(): string;
}

interface Batch {
  signal: AbortSignal;
  /** The longest that the receiver has asked for. */
  pauseSeconds: number;
}

export class WebhookSender {
  readonly #deps: Deps;
  readonly #webhook: Webhook;
  readonly #outbox: WebhookOutbox;
  readonly #signer: WebhookSigner;
  readonly #agent = outboundAgent();
  readonly #closing = new AbortController();
  #running: Promise<void> | undefined;
  #failing = false;

  constructor(deps: Deps, webhook: Webhook) {
    this.#deps = deps;
    this.#webhook = webhook;
    this.#outbox = new WebhookOutbox(deps.db, webhook);
    this.#signer = new WebhookSigner(webhook.secret);
  }

  get tenant(): string {
    return this.#webhook.tenant;
  }

  backlog(): Promise<number> {
    return this.#outbox.backlog();
  }

  /** Call it before any request is served, so that a new webhook misses no event. */
  open(): Promise<void> {
    return this.#outbox.open();
  }

  /** Call it once the gateway's address is known. */
  start(): void {
    this.#running = this.#outbox.serve(this.#deps.notifier, this.#closing.signal, () =>
      this.#deliverBatch().catch((error: unknown) => this.#report(error)),
    );
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#agent.destroy();
    await this.#running;
  }

  async #deliverBatch(): Promise<DeliveryOutcome> {
    await this.#outbox.fill();
    const due = await this.#outbox.take(BATCH);
    if (due.length === 0) return "idle";
    const signal = AbortSignal.timeout(BATCH_MS);
    setMaxListeners(BATCH, signal);
    const batch = { signal, pauseSeconds: 0 };
    const accepted: number[] = [];
    // The events of one hold go one after another, so that they arrive in order unless one is retried.
    const turns = new Map<string, Promise<unknown>>();
    for (const event of due) {
      const sent = Promise.resolve(turns.get(event.hold_id)).then(() => this.#send(event, batch));
      turns.set(
        event.hold_id,
        sent.then(
          () => accepted.push(event.id),
          (error: unknown) => this.#report(error),
        ),
      );
    }
    await Promise.all(turns.values());
    if (batch.pauseSeconds > 0) await this.#outbox.pause(batch.pauseSeconds);
    if (batch.pauseSeconds === Number.POSITIVE_INFINITY) {
      this.#deps.log.error({ host: this.#host }, "a webhook answered 410, and gets nothing until a replica starts");
    }
    await this.#outbox.delivered(accepted);
    await this.#outbox.failed(due.map(({ id }) => id).filter((id) => !accepted.includes(id)));
    if (accepted.length === due.length) this.#failing = false;
    return accepted.length > 0 ? "delivered" : "failed";
  }

  async #send(event: StoredEvent, batch: Batch): Promise<void> {
    if (batch.pauseSeconds > 0) throw new Error("it asked for a pause");
    const { signal } = batch;
    const id = `evt_${event.id}_${event.hold_id}`;
    const body = JSON.stringify(eventOf(event, this.#deps.publicUrl()));
    const now = new Date();
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": this.#signer.sign(id, now, body),
    };
    const answer = await request(this.#webhook.url, { method: "POST", headers, body, signal, dispatcher: this.#agent });
    await answer.body.dump();
    if (answer.statusCode < 300) return;
    const asked =
      answer.statusCode === 410 ? Number.POSITIVE_INFINITY : retryAfterSeconds(answer.headers["retry-after"]);
    batch.pauseSeconds = Math.max(batch.pauseSeconds, asked ?? 0);
    throw new Error(`it answered ${answer.statusCode}`);
  }

  /** All that the log gets, since a webhook's path is often its secret. */
  get #host(): string {
    return new URL(this.#webhook.url).host;
  }

  /** Once for each run of failures. */
  #report(err: unknown): "failed" {
    if (!this.#failing && !this.#closing.signal.aborted) {
      this.#deps.log.warn({ host: this.#host, err }, "a webhook is failing, and will be retried");
    }
    this.#failing = true;
    return "failed";
  }
}
