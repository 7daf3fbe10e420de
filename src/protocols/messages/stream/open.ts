// An ungoverned stream: every event leaves as it came and in order. The last two wait only to carry the gateway's fields.

import { listOf } from "../../../base/json/lenient.ts";
import { withFields } from "../../../base/json/members.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import type { ModelReply, Payload, StreamGate } from "../../../base/protocol.ts";
import { eventText } from "../../../base/sse.ts";
import { isCall } from "../blocks.ts";
import { dataOf, finishOf, hasText, written } from "./events.ts";
import { MessagesGate } from "./gate.ts";

function opensCall({ content_block, message }: JsonObject): boolean {
  const blocks = isObject(message) ? listOf(message.content) : [content_block];
  return blocks.some((block) => isObject(block) && isCall(block));
}

export class OpenGate extends MessagesGate implements StreamGate {
  relaysCalls = false;
  /** The data of the latest `message_delta`, while nothing else has followed it. */
  #finish: string | undefined;
  #stop = "";

  protected passEvent(payload: Payload, data: string, name: string | undefined): string {
    const { value } = payload;
    const text = dataOf(payload, data);
    this.envelope.add(value);
    this.hasText ||= hasText(value);
    this.relaysCalls ||= opensCall(value);
    const event = eventText(name, text);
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
    return this.envelope.reply([]);
  }

  tail(fields: JsonObject): string {
    if (this.#finish !== undefined) return eventText("message_delta", withFields(this.#finish, fields)) + this.#stop;
    if (Object.keys(fields).length === 0) return this.#stop;
    return written([{ ...finishOf(this.end().value), ...fields }]) + this.#stop;
  }
}
