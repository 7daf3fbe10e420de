// One HTTP reply from a provider, read straight from undici's callbacks with no Node stream between.

import type { Dispatcher } from "undici";
import type { Cancellation } from "./cancellation.ts";
import { connectionFailed, type ReplyHeaders, upstreamFailed } from "./failure.ts";

const UNREAD_BYTES = 64 * 1024;
const LINGER_MS = 1000;
const utf8 = new TextDecoder();

export class ProviderResponse implements Dispatcher.DispatchHandler {
  status = 0;
  headers: ReplyHeaders = {};
  readonly #cancel: Cancellation;
  readonly #maxBytes: number;
  readonly #unsubscribe: (() => void) | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #unread: Buffer[] = [];
  #received = 0;
  #taken = 0;
  #ended = false;
  #error: Error | undefined;
  #wake: (() => void) | undefined;
  #linger: NodeJS.Timeout | undefined;

  constructor(cancel: Cancellation, maxBytes: number) {
    this.#cancel = cancel;
    this.#maxBytes = maxBytes;
    this.#unsubscribe = cancel.onCancel((reason) => this.abort(reason));
  }

  /** Resolves once the status and headers are in. */
  async started(): Promise<this> {
    while (this.status === 0 && !this.#ended) await this.#change();
    if (this.status === 0) throw this.#error;
    return this;
  }

  /** All the bytes that have arrived since the last call, or undefined at the end. */
  async next(): Promise<Buffer | undefined> {
    while (this.#unread.length === 0 && !this.#ended) await this.#change();
    if (this.#cancel.reason) throw this.#cancel.reason;
    const parts = this.#unread;
    if (parts.length === 0 && this.#error) throw this.#error;
    this.#unread = [];
    this.#taken = this.#received;
    if (!this.#ended) this.#controller?.resume();
    return parts.length > 1 ? Buffer.concat(parts) : parts[0];
  }

  async text(): Promise<string> {
    this.#taken = Number.POSITIVE_INFINITY;
    if (!this.#ended) this.#controller?.resume();
    while (!this.#ended) await this.#change();
    if (this.#error) throw this.#error;
    return utf8.decode(this.#unread.length === 1 ? this.#unread[0] : Buffer.concat(this.#unread));
  }

  abort(reason: Error): void {
    if (this.#ended) return;
    this.#end(reason);
    this.#controller?.abort(reason);
  }

  /** The rest is not wanted. The provider gets a moment to end it, so that the connection can be used again. */
  release(): void {
    if (!this.#ended) this.#linger = setTimeout(() => this.abort(new Error("left open")), LINGER_MS).unref();
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#error) controller.abort(this.#error);
  }

  onResponseStart(_controller: Dispatcher.DispatchController, status: number, headers: ReplyHeaders): void {
    if (status < 200) return;
    this.status = status;
    this.headers = headers;
    this.#changed();
  }

  onResponseData(controller: Dispatcher.DispatchController, bytes: Buffer): void {
    if (bytes.length === 0) return;
    this.#received += bytes.length;
    if (this.#received > this.#maxBytes) {
      this.abort(upstreamFailed(`sent more than ${this.#maxBytes} bytes (limits.body_bytes)`));
      return;
    }
    this.#unread.push(bytes);
    if (this.#received - this.#taken > UNREAD_BYTES) controller.pause();
    this.#changed();
  }

  onResponseEnd(): void {
    this.#end(undefined);
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    if (!this.#ended) this.#end(connectionFailed(error));
  }

  #end(error: Error | undefined): void {
    this.#ended = true;
    this.#error ??= error;
    this.#unsubscribe?.();
    clearTimeout(this.#linger);
    this.#changed();
  }

  /** Resolving a promise twice is harmless, but slow. */
  #changed(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }
}
