// Follows a stream's message apart from its blocks: how it began, and how it ended.

import { isText } from "../../../base/json/lenient.ts";
import { documentOf } from "../../../base/json/read.ts";
import { type JsonObject, objectAt } from "../../../base/json/value.ts";
import type { ModelReply } from "../../../base/protocol.ts";
import { upstreamFailed } from "../../../upstream/failure.ts";
import { isCutShort } from "../reply.ts";

export class Envelope {
  /** Undefined until `message_start`. */
  message: JsonObject | undefined;
  /** The `message_delta` events as one. */
  finish: JsonObject | undefined;
  done = false;

  add(event: JsonObject): void {
    if (event.type === "message_start") this.message = objectAt(event.message);
    else if (event.type === "message_stop") this.done = true;
    else if (event.type === "message_delta") this.#addFinish(event);
  }

  /** Throws a 502 if the stream stopped short. */
  reply(content: JsonObject[]): ModelReply {
    if (!this.message) throw upstreamFailed("ended its stream with no message");
    const { delta, usage } = this.finish ?? {};
    const value: JsonObject = { ...this.message, ...objectAt(delta), content };
    if (usage != null) value.usage = { ...objectAt(this.message.usage), ...objectAt(usage) };
    if (!this.done && !isText(objectAt(delta).stop_reason))
      throw upstreamFailed("ended its stream before the message did");
    return { value, verbatim: false, document: documentOf(value) };
  }

  #addFinish(event: JsonObject): void {
    const [earlier, later] = [objectAt(this.finish?.delta), objectAt(event.delta)];
    const known = earlier.stop_reason ?? this.message?.stop_reason;
    // A report that the model was cut short outranks any other reason, earlier or later.
    const stop_reason = isCutShort(known) ? known : (later.stop_reason ?? known);
    this.finish = { ...this.finish, ...event, delta: { ...earlier, ...later, stop_reason } };
  }
}
