// Follows a stream's message apart from its blocks: how it began, and how it ended.

import { isText } from "../../../base/json/lenient.ts";
import { documentOf } from "../../../base/json/read.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import type { ModelReply } from "../../../base/protocol.ts";
import { upstreamFailed } from "../../../upstream/failure.ts";
import { isCutShort } from "../reply.ts";

const objectOr = (value: unknown): JsonObject => (isObject(value) ? value : {});

export class Envelope {
  /** Undefined until `message_start`. */
  message: JsonObject | undefined;
  /** The `message_delta` events as one. */
  finish: JsonObject | undefined;
  done = false;

  add(event: JsonObject): void {
    if (event.type === "message_start") this.message = objectOr(event.message);
    else if (event.type === "message_stop") this.done = true;
    else if (event.type === "message_delta") this.#addFinish(event);
  }

  /** Throws a 502 if the stream stopped short. */
  reply(content: JsonObject[]): ModelReply {
    if (!this.message) throw upstreamFailed("ended its stream with no message");
    const { delta, usage } = this.finish ?? {};
    const value: JsonObject = { ...this.message, ...objectOr(delta), content };
    if (usage != null) value.usage = { ...objectOr(this.message.usage), ...objectOr(usage) };
    if (!this.done && !isText(objectOr(delta).stop_reason))
      throw upstreamFailed("ended its stream before the message did");
    return { value, verbatim: false, document: documentOf(value) };
  }

  #addFinish(event: JsonObject): void {
    const [earlier, later] = [objectOr(this.finish?.delta), objectOr(event.delta)];
    const known = earlier.stop_reason ?? this.message?.stop_reason;
    // A report that the model was cut short outranks any other reason, earlier or later.
    const stop_reason = isCutShort(known) ? known : (later.stop_reason ?? known);
    this.finish = { ...this.finish, ...event, delta: { ...earlier, ...later, stop_reason } };
  }
}
