// The bytes of a stream that a provider has begun.

import { indexOr } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import { type Answer, type ReplySource, readAnswer } from "../../../upstream/answer.ts";
import type { Cancellation } from "../../../upstream/cancellation.ts";
import type { ProviderResponse } from "../../../upstream/response.ts";
import { callDelta, DONE, event } from "./chunk.ts";

export interface StreamSource {
  origin: ReplySource;
  cancel: Cancellation;
  body: Pick<ProviderResponse, "next" | "abort" | "release">;
  /** Set if the provider answered with one completion. That is what is judged, as it was written. */
  whole?: Answer;
}

/** A whole completion as a stream of one chunk. */
function replayed(answer: Answer): StreamSource["body"] {
  const given = answer.completion.choices as JsonObject[];
  // A client would join the choices that share an index, and their calls.
  if (new Set(given.map(({ index }, position) => indexOr(index, position))).size < given.length) {
    for (const [position, choice] of given.entries()) choice.index = position;
  }
  const choices = given.map(({ message, ...choice }) => ({
    ...choice,
    delta: isObject(message) ? { ...message, ...callDelta(message) } : {},
  }));
  const chunk = writeJson({ ...answer.completion, object: "chat.completion.chunk", choices });
  const unread = [Buffer.from(event(chunk) + DONE)];
  return { next: async () => unread.pop(), abort() {}, release() {} };
}

/** Some providers ignore `stream`, or answer it with a JSON error. That error is thrown here, before any header. */
export async function sourceOf(
  reply: ProviderResponse,
  origin: ReplySource,
  cancel: Cancellation,
): Promise<StreamSource> {
  if (!/^\s*application\/json/i.test(String(reply.headers["content-type"]))) return { origin, cancel, body: reply };
  const whole = readAnswer(await reply.text(), origin);
  return { origin, cancel, body: replayed(whole), whole };
}
