// The upstream's stage: the request goes out without the gateway's fields, and a whole answer comes back.

import { CountersignError } from "../base/errors.ts";
import { onlyMembers, withFields } from "../base/json/members.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import type { BodySource, ModelProtocol, ModelRequest } from "../base/protocol.ts";
import type { Plan } from "../upstream/plan.ts";
import { type RelayOptions, relay } from "../upstream/relay.ts";
import { type Answer, answerText } from "../upstream/reply.ts";
import type { UpstreamCall } from "../upstream/upstream.ts";
import type { RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import type { IdempotentAttempt } from "./idempotency.ts";

export interface Generation extends Pick<RelayOptions, "governed" | "deferUntilText" | "allowsHosted"> {
  protocol: ModelProtocol;
  request: ModelRequest;
  plan: Plan;
}

export interface Generated {
  answer: Answer;
  /** The reply, or the rest of its stream, with the gateway's fields. `governed` takes the place of the provider's. */
  write(fields: JsonObject, governed?: JsonObject): string;
  /** Undefined once the idempotency key needs nothing more stored. */
  attempt: IdempotentAttempt | undefined;
}

/** The caller's body less the `dropped` fields, with `replaced` in the place of its own. */
function outgoingText({ text, members }: BodySource, dropped: ReadonlySet<string>, replaced: JsonObject): string {
  const passes = (field: string): boolean => !dropped.has(field) && !Object.hasOwn(replaced, field);
  return members.every(([field]) => passes(field)) ? text : withFields(onlyMembers(text, members, passes), replaced);
}

function upstreamCall(context: RequestContext, { protocol, plan }: Generation, replaced: JsonObject): UpstreamCall {
  const { body, source, requestId, traceparent, signal } = context;
  const { optionFields } = protocol;
  return {
    protocol,
    requestId,
    traceparent,
    signal,
    textFor: (model) => outgoingText(source, optionFields, { ...(model !== plan.requested && { model }), ...replaced }),
    needs: () =>
      protocol.needs(Object.fromEntries(Object.entries(body as JsonObject).filter(([key]) => !optionFields.has(key)))),
  };
}

/** `replaced` are top-level fields that are sent in the place of the caller's. */
export async function generate(
  { upstream, ledger, settings }: PipelineDeps,
  context: RequestContext,
  generation: Generation,
  replaced: JsonObject = {},
  attempt: IdempotentAttempt | undefined = undefined,
): Promise<Generated> {
  const { request, plan, governed, deferUntilText, allowsHosted } = generation;
  const call = upstreamCall(context, generation, replaced);
  const seconds = settings.limits.completion_seconds;
  const deadline = setTimeout(() => {
    const message = `The completion took longer than ${seconds} seconds (limits.completion_seconds).`;
    context.abort(new CountersignError("deadline_exceeded", message));
  }, seconds * 1000);
  try {
    if (!request.stream) {
      const answer = await upstream.complete(plan, call);
      const write: Generated["write"] = (fields, reply) =>
        reply ? writeJson({ ...reply, ...fields }) : answerText(answer, fields);
      return { answer, write, attempt };
    }
    const stream = await upstream.stream(plan, call);
    if (attempt) await ledger.commit({ entries: [], rows: [attempt.row({ reply: null, releases: false })] });
    const { events, confirmKey } = context;
    if (!deferUntilText) events.open();
    const gate = { governed, allowsHosted, request: context.body as JsonObject };
    const relayed = await relay(stream, { ...gate, deferUntilText, write: events.write, beforeCalls: confirmKey });
    return { answer: relayed.answer, write: relayed.tail, attempt: undefined };
  } catch (error) {
    // Frees an upstream stream that nothing will read.
    context.abort(error);
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}
