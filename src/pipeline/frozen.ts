// Names the calls in a reply, for the last check against the freezes before it leaves.

import type { CallGroup } from "../base/calls.ts";
import { readJson } from "../base/json/read.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { ModelProtocol, ModelReply } from "../base/protocol.ts";
import { GATEWAY_FIELDS } from "../upstream/reply.ts";

export const toolsOf = (groups: Pick<CallGroup, "calls">[]): string[] =>
  groups.flatMap(({ calls }) => calls.map(({ name }) => name));

/** The provider has run its own tools already, and they must not hide the calls beside them. */
export const anyHosted = (): boolean => true;

function storedReply(text: string): ModelReply {
  const document = readJson(text);
  const value = document.value as JsonObject;
  // The advice quotes calls, which would be taken for hidden ones.
  for (const field of GATEWAY_FIELDS) delete value[field];
  return { value, document, verbatim: false, text };
}

/** A text is a reply that was stored for an idempotency key. Throws if its calls cannot be told. */
export function callsIn(protocol: ModelProtocol, reply: ModelReply | string, request: unknown): CallGroup[] {
  return protocol.readReply(typeof reply === "string" ? storedReply(reply) : reply, request as JsonObject, anyHosted);
}
