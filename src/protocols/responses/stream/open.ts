// An ungoverned stream: every event leaves as it came. The last waits only to carry the gateway's fields.

import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import type { ModelReply, StreamGate, StreamOptions } from "../../../base/protocol.ts";
import { eventText } from "../../../base/sse.ts";
import { isInert } from "../items.ts";
import { isTerminal } from "./events.ts";
import { assembled, finalResponse, hasWords, type ReadEvent, readEvent } from "./source.ts";

export class OpenResponseGate implements StreamGate {
  readonly owes = false;
  hasText = false;
  relaysCalls = false;
  readonly #read: StreamOptions["read"];
  #last: ReadEvent | undefined;
  #lastName: string | undefined;

  constructor({ read }: StreamOptions) {
    this.#read = read;
  }

  get done(): boolean {
    return this.#last !== undefined;
  }

  pass(message: { event?: string | undefined; data: string }): string {
    const event = readEvent(message, this.#read);
    if (!event) return "";
    if (isTerminal(event.type)) {
      this.#last = event;
      this.#lastName = message.event;
      return "";
    }
    const { item } = event.value;
    this.hasText ||= hasWords(event);
    this.relaysCalls ||= isObject(item) && !isInert(item);
    return eventText(message.event, event.text ?? writeJson(event.value));
  }

  flush(): string {
    return "";
  }

  end(): ModelReply {
    return assembled(finalResponse(this.#last));
  }

  tail(fields: JsonObject): string {
    const response = { ...finalResponse(this.#last), ...fields };
    return eventText(this.#lastName, writeJson({ ...this.#last?.value, response }));
  }
}
