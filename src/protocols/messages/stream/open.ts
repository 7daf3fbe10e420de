// An ungoverned stream: every event leaves as it came and in order. The last two wait only to carry the gateway's fields.

import { listOf } from "../../../base/json/lenient.ts";
import { withFields } from "../../../base/json/members.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import type { ModelReply, StreamGate, StreamOptions } from "../../../base/protocol.ts";
import { isCall } from "../blocks.ts";
import { Envelope } from "./envelope.ts";
import { dataOf, eventText, finishOf, hasNoEvent, hasText, PING, written } from "./events.ts";

function opensCall({ content_block, message }: JsonObject): boolean {
  const blocks = isObject(message) ? listOf(message.content) : [content_block];
  return blocks.some((block) => isObject(block) && isCall(block));
}

export class OpenGate implements StreamGate {
  readonly owes = false;
  hasText = false;
  relaysCalls = false;
  readonly #read: StreamOptions["read"];
  readonly #envelope = new Envelope();
  /** The data of the latest `message_delta`, while nothing else has followed it. */
  #finish: string | undefined;
  #stop = "";

  constructor(read: StreamOptions["read"]) {
    this.#read = read;
  }

  get done(): boolean {
    return this.#envelope.done;
  }

  pass({ event: name, data }: { event?: string | undefined; data: string }): string {
    if (name === "ping") return PING;
    if (hasNoEvent(data)) return "";
    const payload = this.#read(data);
    const { value } = payload;
    const text = dataOf(payload, data);
    this.#envelope.add(value);
    this.hasText ||= hasText(value);
    this.relaysCalls ||= opensCall(value);
    const event = name === undefined ? `data: ${text}\n\n` : eventText(name, text);
    if (value.type === "message_stop") {
      this.#stop = event;
      return "";
    }
    const earlier = this.flush();
    if (value.type !== "message_delta") return earlier + event;
    this.#finish = text;
    return earlier;
  }

  flush(): string {
    const text = this.#finish === undefined ? "" : eventText("message_delta", this.#finish);
    this.#finish = undefined;
    return text;
  }

  /** Nothing is judged, so its blocks are not kept. */
  end(): ModelReply {
    return this.#envelope.reply([]);
  }

  tail(fields: JsonObject): string {
    if (this.#finish !== undefined) return eventText("message_delta", withFields(this.#finish, fields)) + this.#stop;
    if (Object.keys(fields).length === 0) return this.#stop;
    return written([{ ...finishOf(this.end().value), ...fields }]) + this.#stop;
  }
}
