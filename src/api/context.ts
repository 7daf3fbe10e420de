// Carries a request into the pipeline, and its reply or error out.

import type { FastifyReply, FastifyRequest } from "fastify";
import { CountersignError } from "../base/errors.ts";
import type { Protocol } from "../base/protocol.ts";
import type { PipelineReply, RequestContext } from "../pipeline/context.ts";
import { NO_BODY, type ParsedBody } from "./body.ts";
import { EventStream } from "./events.ts";
import type { Context } from "./route.ts";
import { traceHeadersOf } from "./tracing/context.ts";

export const JSON_TYPE = "application/json; charset=utf-8";

export const IDEMPOTENCY_HEADER = { "Idempotency-Key": "A retry with the same key and body repeats no effect." };
export const SCOPE_HEADER = { "X-Hebbrix-Require-Collection": "`true` makes a missing `collection_id` a 422." };

export const headerOf = ({ headers }: FastifyRequest, name: string): string | undefined =>
  (headers[name] as string | undefined) || undefined;

/** Throws at a header by which the caller expects to keep data apart, since ignoring it would mix that data. */
export function requiresCollection(request: FastifyRequest): boolean {
  if (headerOf(request, "x-hebbrix-source")) {
    throw new CountersignError(
      "bad_request",
      "X-Hebbrix-Source keeps nothing apart here. Send a collection_id instead.",
    );
  }
  return headerOf(request, "x-hebbrix-require-collection")?.toLowerCase() === "true";
}

/** The gateway's own, and then those of Claude Code, Codex, older Codex and opencode. */
const SESSION_HEADERS = ["x-session-id", "x-claude-code-session-id", "session-id", "session_id", "x-session-affinity"];

function sessionHeader(request: FastifyRequest): RequestContext["sessionHeader"] {
  const name = SESSION_HEADERS.find((each) => headerOf(request, each));
  return name === undefined ? undefined : { name, value: headerOf(request, name) as string };
}

export function forwardedHeaders(
  request: FastifyRequest,
  protocol: Protocol | undefined,
): Record<string, string> | undefined {
  const sent = protocol?.forwardedHeaders?.filter((name) => headerOf(request, name));
  return sent && Object.fromEntries(sent.map((name) => [name, headerOf(request, name) as string]));
}

/** Aborted when the caller hangs up before its reply is complete. */
export function abortOnHangUp({ raw }: FastifyReply): AbortController {
  const controller = new AbortController();
  const onClose = (): void => {
    if (!raw.writableEnded) controller.abort(new CountersignError("bad_request", "The caller hung up."));
  };
  if (raw.destroyed) onClose();
  else raw.once("close", onClose);
  return controller;
}

/** The reply's event stream. A route that throws once it is open ends it with an error event. */
export function eventsOf(reply: FastifyReply): EventStream {
  reply.events ??= new EventStream(reply, reply.request.routeOptions.config.protocol?.keepAlive);
  return reply.events;
}

export function requestContextOf({ caller, id, request, reply, confirmKey }: Context): RequestContext {
  const { value, source } = (request.body as ParsedBody | undefined) ?? NO_BODY;
  const { traceparent, tracestate } = request.spans?.headers ?? traceHeadersOf(request.headers);
  const forwarded = forwardedHeaders(request, request.routeOptions.config.protocol);
  const events = eventsOf(reply);
  const controller = abortOnHangUp(reply);
  return {
    caller,
    path: `${request.routeOptions.url} ${id}`,
    body: value,
    source,
    requestId: request.id,
    receivedAt: performance.now(),
    traceparent,
    trace: request.spans ?? undefined,
    forwarded: tracestate ? { ...forwarded, tracestate } : forwarded,
    sessionHeader: sessionHeader(request),
    idempotencyKey: headerOf(request, "idempotency-key"),
    requireCollection: requiresCollection(request),
    signal: controller.signal,
    abort: (reason) => controller.abort(reason),
    turn: async () => request.reservation?.turn(),
    reserve: (characters, values) => request.reservation?.grow(characters, values),
    beginWaiting: () => request.reservation?.beginWaiting() ?? true,
    weight: () => request.reservation?.weight() ?? 0,
    confirmKey,
    setHeaders(headers) {
      if (reply.raw.headersSent) return;
      for (const [name, text] of Object.entries(headers)) reply.raw.setHeader(name, text);
    },
    events,
  };
}

export async function runPipeline(
  given: Context,
  run: (context: RequestContext) => Promise<PipelineReply>,
): Promise<void> {
  const { reply, confirmKey } = given;
  const answer = await run(requestContextOf(given));
  // Last of all, so that no slow commit, wait for approval or replay outlasts a revocation or a freeze.
  await Promise.all([confirmKey(), answer.confirmUnfrozen?.()]);
  if (answer.streamed) return eventsOf(reply).end(answer.text);
  if (answer.replayed) reply.header("x-idempotent-replay", "true");
  reply.type(JSON_TYPE).send(answer.text);
}
