// The upstream's stage: the request goes out without the gateway's fields, and a whole answer comes back.

import { CountersignError } from "../base/errors.ts";
import { keepMembers } from "../base/json/spans.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import type { BodySource, ModelProtocol, ModelReply, ModelRequest } from "../base/protocol.ts";
import type { UnlessAway } from "../store/availability.ts";
import type { Plan } from "../upstream/plan.ts";
import { type RelayOptions, relay } from "../upstream/relay.ts";
import { type Answer, answerText } from "../upstream/reply.ts";
import type { UpstreamCall } from "../upstream/upstream.ts";
import type { RequestContext } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import type { IdempotentAttempt } from "./idempotency.ts";
import type { ContinuedStream } from "./recovery.ts";

export interface Generation extends Pick<RelayOptions, "governed" | "deferUntilText" | "allowsHosted" | "tap"> {
  unlessAway: UnlessAway;
  protocol: ModelProtocol;
  request: ModelRequest;
  plan: Plan;
  /** For a retry in a stream. */
  continued?: ContinuedStream | undefined;
}

type Destination = Pick<Generation, "protocol" | "plan"> & Pick<UpstreamCall, "path">;

export interface Generated {
  answer: Answer;
  /** The reply, or the rest of its stream, with the gateway's fields. `governed` takes the place of the provider's. */
  write(fields: JsonObject, governed?: JsonObject): string;
  /** Starts a stream that was deferred, so that it gets keep-alives. */
  open?(): void;
  /** The request's claim on its idempotency key. Undefined once the key needs nothing more stored. */
  claimed: IdempotentAttempt | undefined;
}

/** The caller's body less the `dropped` fields, with `replaced` in the place of its own. */
function outgoingBody(source: BodySource, dropped: ReadonlySet<string>, replaced: JsonObject): Buffer {
  return keepMembers(source, (field) => !dropped.has(field) && !Object.hasOwn(replaced, field), replaced);
}

function upstreamCall(
  context: RequestContext,
  { protocol, plan, path }: Destination,
  replaced: JsonObject,
): UpstreamCall {
  const { body, source, requestId, traceparent, forwarded, signal, reserve, turn } = context;
  const { optionFields } = protocol;
  return {
    protocol,
    path,
    headers: forwarded,
    onHeaders: context.setHeaders,
    requestId,
    traceparent,
    signal,
    reserve,
    turn,
    bodyFor: (model) => outgoingBody(source, optionFields, { ...(model !== plan.requested && { model }), ...replaced }),
    needs: () =>
      protocol.needs(Object.fromEntries(Object.entries(body as JsonObject).filter(([key]) => !optionFields.has(key)))),
  };
}

async function withDeadline<T>(
  { settings }: PipelineDeps,
  context: RequestContext,
  work: () => Promise<T>,
): Promise<T> {
  const seconds = settings.limits.completion_seconds;
  const deadline = setTimeout(() => {
    const message = `The completion took longer than ${seconds} seconds (limits.completion_seconds).`;
    // A retry would pay for the same slow completion again.
    context.abort(new CountersignError("deadline_exceeded", message, { headers: { "x-should-retry": "false" } }));
  }, seconds * 1000);
  try {
    return await work();
  } catch (error) {
    // Frees an upstream stream that nothing will read.
    context.abort(error);
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}

/** For a route of the provider's that returns no call. */
export function relayUnjudged(
  deps: PipelineDeps,
  context: RequestContext,
  destination: Destination,
  replaced: JsonObject = {},
): Promise<ModelReply> {
  const call = upstreamCall(context, destination, replaced);
  return withDeadline(deps, context, () => deps.upstream.passThrough(destination.plan, call));
}

/** `replaced` are top-level fields that are sent in the place of the caller's. */
export function generate(
  deps: PipelineDeps,
  context: RequestContext,
  generation: Generation,
  replaced: JsonObject = {},
  claimed: IdempotentAttempt | undefined = undefined,
): Promise<Generated> {
  const { upstream, ledger } = deps;
  const { request, plan, governed, allowsHosted, continued, tap, unlessAway } = generation;
  const call = upstreamCall(context, generation, { ...generation.request.rewritten, ...replaced });
  return withDeadline(deps, context, async (): Promise<Generated> => {
    if (!request.stream) {
      const answer = await upstream.complete(plan, call);
      const write: Generated["write"] = (fields, reply) =>
        reply ? writeJson({ ...reply, ...fields }) : answerText(answer, fields);
      return { answer, write, claimed };
    }
    const stream = await upstream.stream(plan, call);
    const spent = claimed && { entries: [], rows: [claimed.row({ reply: null, releases: false })] };
    if (spent)
      await unlessAway(
        () => ledger.commit(spent),
        () => {},
      );
    const { events, confirmKey } = context;
    const deferUntilText = generation.deferUntilText && !events.isOpen;
    if (!deferUntilText) events.open();
    const gate = { governed, allowsHosted, request: context.body as JsonObject };
    const send = continued ? (text: string) => events.write(continued.take(text)) : events.write;
    const { answer, tail, takeDeferred } = await relay(stream, {
      ...gate,
      deferUntilText,
      write: send,
      tap,
      // These calls are not read, so any freeze that began with the stream under way may cover them.
      beforeCalls: () => Promise.all([confirmKey(), deps.freezes.refuseAny(context.caller)]).then(() => {}),
    });
    return {
      answer,
      write: continued ? (fields, reply) => continued.preview(tail(fields, reply)) : tail,
      open: () => void (events.isOpen || send(takeDeferred())),
      claimed: undefined,
    };
  });
}
