// Delivers one webhook's events as Standard Webhooks, at least once. No request waits for it.

import { setMaxListeners } from "node:events";
import { Webhook as WebhookSigner } from "standardwebhooks";
import { Agent, request } from "undici";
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

export class WebhookSender {
  readonly #deps: Deps;
  readonly #webhook: Webhook;
  readonly #outbox: WebhookOutbox;
  readonly #signer: WebhookSigner;
  readonly #agent = new Agent();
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
    const accepted: number[] = [];
    // The events of one hold go one after another, so that they arrive in order unless one is retried.
    const turns = new Map<string, Promise<unknown>>();
    for (const event of due) {
      const sent = Promise.resolve(turns.get(event.hold_id)).then(() => this.#send(event, signal));
      turns.set(
        event.hold_id,
        sent.then(
          () => accepted.push(event.id),
          (error: unknown) => this.#report(error),
        ),
      );
    }
    await Promise.all(turns.values());
    await this.#outbox.delivered(accepted);
    await this.#outbox.failed(due.map(({ id }) => id).filter((id) => !accepted.includes(id)));
    if (accepted.length === due.length) this.#failing = false;
    return accepted.length > 0 ? "delivered" : "failed";
  }

  async #send(event: StoredEvent, signal: AbortSignal): Promise<void> {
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
    if (answer.statusCode >= 300) throw new Error(`it answered ${answer.statusCode}`);
  }

  /** Once for each run of failures, and with the host alone, since a webhook's path is often its secret. */
  #report(err: unknown): "failed" {
    if (!this.#failing && !this.#closing.signal.aborted) {
      this.#deps.log.warn({ host: new URL(this.#webhook.url).host, err }, "a webhook is failing, and will be retried");
    }
    this.#failing = true;
    return "failed";
  }
}
