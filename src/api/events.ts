// A reply of server-sent events.

import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import { KEEP_ALIVE_COMMENT } from "../base/sse.ts";

const KEEP_ALIVE_MS = 15_000;

export class EventStream {
  readonly #reply: FastifyReply;
  readonly #keepAliveText: string;
  #response: ServerResponse | undefined;
  #keepAlive: NodeJS.Timeout | undefined;
  #written = false;

  constructor(reply: FastifyReply, keepAliveText: string = KEEP_ALIVE_COMMENT) {
    this.#keepAliveText = keepAliveText;
    this.#reply = reply;
  }

  get isOpen(): boolean {
    return this.#response !== undefined;
  }

  readonly open = (): ServerResponse => {
    if (this.#response) return this.#response;
    const response = this.#reply.hijack().raw;
    this.#response = response;
    response.writeHead(200, {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
      "x-request-id": this.#reply.request.id,
    });
    // Sent with the first events when those come at once, which saves a packet.
    setImmediate(() => this.#written || response.flushHeaders());
    if (response.destroyed) return response;
    // Proxies close a silent connection, and a request may wait minutes for approval.
    // Some clients throw at any event that comes before the one that opens the reply.
    const keepAlive = (): boolean => response.write(this.#written ? this.#keepAliveText : KEEP_ALIVE_COMMENT);
    this.#keepAlive = setInterval(keepAlive, KEEP_ALIVE_MS);
    response.once("close", () => clearInterval(this.#keepAlive));
    return response;
  };

  /** Returns a promise when the reader is behind. It resolves when the reader catches up or leaves. */
  readonly write = (text: string): Promise<void> | undefined => {
    const response = this.open();
    this.#written = true;
    if (response.write(text) || response.destroyed) return undefined;
    return new Promise((resolve) => {
      const done = (): void => {
        response.off("drain", done).off("close", done);
        resolve();
      };
      response.on("drain", done).on("close", done);
    });
  };

  end(text = ""): void {
    const response = this.open();
    this.#written = true;
    clearInterval(this.#keepAlive);
    response.end(text);
  }
}
