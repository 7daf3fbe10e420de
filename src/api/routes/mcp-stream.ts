// The stream of a reply to an MCP client.

import type { CountersignError } from "../../base/errors.ts";
import { sseEvent } from "../../base/sse.ts";
import { type RpcResponse, type SendToClient, writeMessage } from "../../protocols/mcp/messages.ts";
import type { ResumableReply } from "../../protocols/mcp/resumable.ts";
import { eventsOf } from "../context.ts";
import type { Context } from "../route.ts";

const CONFIRM_KEY_MS = 1000;

export const isRevoked = (error: unknown): boolean => (error as CountersignError).code === "invalid_api_key";

/** Opened when first needed. It cuts off a client that does not read it, or whose key is revoked. */
export class McpStream {
  readonly #context: Context;
  readonly #mostUnread: number;
  readonly #beginResumable: () => ResumableReply | undefined;
  #resumable: ResumableReply | undefined;

  constructor(context: Context, mostUnread: number, beginResumable: () => ResumableReply | undefined) {
    this.#context = context;
    this.#mostUnread = mostUnread;
    this.#beginResumable = beginResumable;
  }

  readonly open = (): void => {
    const { reply, confirmKey } = this.#context;
    const { raw } = reply;
    if (reply.events?.isOpen || raw.destroyed || raw.writableEnded) return;
    eventsOf(reply).open();
    const timer = setInterval(() => confirmKey().catch((error) => isRevoked(error) && raw.destroy()), CONFIRM_KEY_MS);
    raw.once("close", () => clearInterval(timer));
    this.#resumable = this.#beginResumable();
    if (this.#resumable) this.write(this.#resumable.firstEvent);
  };

  readonly write = (event: string): void => {
    this.open();
    const { raw, events } = this.#context.reply;
    if (raw.writableLength > this.#mostUnread) raw.destroy();
    else if (events?.isOpen && !raw.writableEnded) raw.write(event);
  };

  readonly relay: SendToClient = (message) => {
    this.open();
    this.write(this.#resumable?.add(message) ?? sseEvent(writeMessage(message)));
  };

  end(answer: RpcResponse | undefined): void {
    eventsOf(this.#context.reply).end(answer && (this.#resumable?.finish(answer) ?? sseEvent(writeMessage(answer))));
  }

  /** For a request that ends with no answer. */
  abandon(): void {
    this.#resumable?.abandon();
  }
}
