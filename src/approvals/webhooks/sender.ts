// Delivers one webhook's events as Standard Webhooks, at least once. No request waits for it.

import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { Webhook as WebhookSigner } from "standardwebhooks";
import { request } from "undici";
import { outboundAgent } from "../../base/http/dispatcher.ts";
import { retryAfterSeconds } from "../../base/http/retry-after.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Log } from "../../base/log.ts";
import type { Webhook } from "../../base/settings/operations.ts";
import type { Db } from "../../store/database.ts";
import { eventOf, type StoredEvent } from "../events.ts";
import type { HoldNotifier } from "../notifier.ts";
import { type DeliveryOutcome, receiverOf, WebhookOutbox } from "./outbox.ts";
import { ReceiptOutbox } from "./receipts.ts";

const BATCH = 32;
const BATCH_MS = 10_000;
const RECEIPT_POLL_MS = 1000;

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

function newBatch(): Batch {
  const signal = AbortSignal.timeout(BATCH_MS);
  setMaxListeners(BATCH, signal);
  return { signal, pauseSeconds: 0 };
}

export class WebhookSender {
  readonly #deps: Deps;
  readonly #webhook: Webhook;
  readonly #outbox: WebhookOutbox;
  readonly #receipts: ReceiptOutbox | undefined;
  readonly #signer: WebhookSigner;
  readonly #agent = outboundAgent();
  readonly #closing = new AbortController();
  #running: Promise<void> | undefined;
  #following: Promise<void> | undefined;
  #failing = false;

  constructor(deps: Deps, webhook: Webhook) {
    this.#deps = deps;
    this.#webhook = webhook;
    this.#outbox = new WebhookOutbox(deps.db, webhook);
    if (webhook.receipts) this.#receipts = new ReceiptOutbox(deps.db, webhook.tenant, receiverOf(webhook));
    this.#signer = new WebhookSigner(webhook.secret);
  }

  get tenant(): string {
    return this.#webhook.tenant;
  }

  async backlog(): Promise<number> {
    return (await this.#outbox.backlog()) + ((await this.#receipts?.backlog()) ?? 0);
  }

  /** Call it before any request is served, so that a new webhook misses no event. */
  async open(): Promise<void> {
    await this.#outbox.open();
    await this.#receipts?.open();
  }

  /** Call it once the gateway's address is known. */
  start(): void {
    this.#following = this.#receipts && this.#followReceipts(this.#receipts);
    this.#running = this.#outbox.serve(this.#deps.notifier, this.#closing.signal, () =>
      this.#deliverBatch().catch((error: unknown) => this.#report(error)),
    );
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#agent.destroy();
    await Promise.all([this.#running, this.#following]);
  }

  async #followReceipts(receipts: ReceiptOutbox): Promise<void> {
    const { signal: closing } = this.#closing;
    const failed = (error: unknown): false => {
      this.#report(error);
      return false;
    };
    while (!closing.aborted) {
      let batch: Batch | undefined;
      const more = await receipts
        .deliver(BATCH, (data) => {
          const event = { type: "receipt.created", timestamp: data.created_at, data };
          batch ??= newBatch();
          return this.#post(data.cursor, event, batch).then(() => true, failed);
        })
        .catch(failed);
      if (batch) await this.#pauseIfAsked(batch).catch(failed);
      if (more) this.#failing = false;
      else await delay(RECEIPT_POLL_MS, undefined, { signal: closing }).catch(() => {});
    }
  }

  async #deliverBatch(): Promise<DeliveryOutcome> {
    await this.#outbox.fill();
    const due = await this.#outbox.take(BATCH);
    if (due.length === 0) return "idle";
    const batch = newBatch();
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
    await this.#pauseIfAsked(batch);
    await this.#outbox.delivered(accepted);
    await this.#outbox.failed(due.map(({ id }) => id).filter((id) => !accepted.includes(id)));
    if (accepted.length === due.length) this.#failing = false;
    return accepted.length > 0 ? "delivered" : "failed";
  }

  async #pauseIfAsked({ pauseSeconds }: Batch): Promise<void> {
    if (pauseSeconds > 0) await this.#outbox.pause(pauseSeconds);
    if (pauseSeconds === Number.POSITIVE_INFINITY) {
      this.#deps.log.error({ host: this.#host }, "a webhook answered 410, and gets nothing until a replica starts");
    }
  }

  #send(event: StoredEvent, batch: Batch): Promise<void> {
    return this.#post(`evt_${event.id}_${event.hold_id}`, eventOf(event, this.#deps.publicUrl()), batch);
  }

  async #post(id: string, event: object, batch: Batch): Promise<void> {
    if (batch.pauseSeconds > 0) throw new Error("it asked for a pause");
    const { signal } = batch;
    const body = writeJson(event);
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
