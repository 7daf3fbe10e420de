// What a governed stream and an open one share: reading the provider's events, and following its message.

import type { Payload, StreamOptions } from "../../../base/protocol.ts";
import { Envelope } from "./envelope.ts";
import { PING } from "./events.ts";

/** Some proxies end a stream as they would one of OpenAI's. */
const NO_EVENT = /^\s*(\[DONE\]\s*)?$/;

export abstract class MessagesGate {
  readonly owes = false;
  hasText = false;
  protected readonly envelope = new Envelope();
  readonly #read: StreamOptions["read"];

  constructor({ read }: StreamOptions) {
    this.#read = read;
  }

  get done(): boolean {
    return this.envelope.done;
  }

  pass({ event: name, data }: { event?: string | undefined; data: string }): string {
    if (name === "ping") return PING;
    return NO_EVENT.test(data) ? "" : this.passEvent(this.#read(data), data, name);
  }

  /** Gives the text to write now. `data` is the event as it came. */
  protected abstract passEvent(payload: Payload, data: string, name: string | undefined): string;
}
