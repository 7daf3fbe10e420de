// The bytes of a stream that a provider has begun.

import { type JsonObject, writeJson } from "../../json/value.ts";
import { type Origin, readAnswer } from "../answer.ts";
import type { Cancellation } from "../cancellation.ts";
import { proposalsOf } from "../proposals.ts";
import type { Reply } from "../reply.ts";
import { callDelta, DONE, event } from "./chunk.ts";

export interface StreamSource {
  origin: Origin;
  cancel: Cancellation;
  body: Pick<Reply, "next" | "abort" | "release">;
}

/** A whole completion as a stream of one chunk. */
function replayed(text: string, origin: Origin): StreamSource["body"] {
  const answer = readAnswer(text, origin);
  const choices = proposalsOf(answer).map(({ choice: { message: _message, ...choice }, message, calls }) => {
    const legacy = calls.find(({ form }) => form === "legacy")?.tool_call.function;
    const tool_calls = calls.filter(({ form }) => form !== "legacy").map(({ tool_call }) => tool_call);
    const delta: JsonObject = { ...message, ...callDelta({ tool_calls, function_call: legacy }) };
    return { ...choice, delta };
  });
  const chunk = writeJson({ ...answer.completion, object: "chat.completion.chunk", choices });
  const unread = [Buffer.from(event(chunk) + DONE)];
  return { next: async () => unread.pop(), abort() {}, release() {} };
}

/** Some providers ignore `stream`, or answer it with a JSON error. That error is thrown here, before any header. */
export async function sourceOf(reply: Reply, origin: Origin, cancel: Cancellation): Promise<StreamSource> {
  const whole = /^\s*application\/json/i.test(String(reply.headers["content-type"]));
  return { origin, cancel, body: whole ? replayed(await reply.text(), origin) : reply };
}
