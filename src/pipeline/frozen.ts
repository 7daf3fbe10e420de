// Finds what a freeze must stop outside the judge: the calls in a reply that is about to leave, and hosted tools.

import type { CallGroup } from "../base/calls.ts";
import { readJson } from "../base/json/read.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { ModelProtocol, ModelReply } from "../base/protocol.ts";
import { freezeOn, frozenError } from "../identity/frozen.ts";
import { GATEWAY_FIELDS } from "../upstream/reply.ts";
import type { RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";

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

/** The provider runs these tools itself, so they can be stopped only before it is asked. */
export async function refuseFrozenHosted(
  { freezes, settings: { limits } }: PipelineDeps,
  { caller, source, body }: RequestContext,
  protocol: ModelProtocol,
): Promise<void> {
  const applying = await freezes.applying(caller);
  if (applying.length === 0) return;
  // The tools of a request that is not governed have not been read yet.
  const { request } = protocol.readRequest({ ...source, value: body as JsonObject }, { profiled: true, limits });
  const freeze = freezeOn(applying, request.selection?.hosted?.map(({ type }) => type) ?? []);
  if (freeze) throw frozenError(freeze);
}
