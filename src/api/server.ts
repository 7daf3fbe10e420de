// The HTTP server: authorise, parse, call one function, format.

import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { errorBody } from "../base/error-body.ts";
import { notFound } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { Name, shapeReader } from "../base/json/shape.ts";
import { writeJson } from "../base/json/value.ts";
import type { Log } from "../base/log.ts";
import type { Meters } from "../base/meters.ts";
import type { Protocol } from "../base/protocol.ts";
import type { Settings } from "../base/settings/settings.ts";
import { tlsOf } from "../base/settings/tls.ts";
import { jsonEvent } from "../base/sse.ts";
import type { Authenticator } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import type { Freezes } from "../identity/freezes.ts";
import { admit, authorizationOf } from "./access.ts";
import type { AdmissionControl, Reservation } from "./admission.ts";
import type { ParsedBody } from "./body.ts";
import { BodyCache } from "./body-cache.ts";
import { JSON_TYPE } from "./context.ts";
import { cookieAuthorization } from "./cookie.ts";
import type { EventStream } from "./events.ts";
import { asCountersignError, errorHeaders, refuseMalformed } from "./failure.ts";
import { refusalOf } from "./refusals.ts";
import type { Route } from "./route.ts";
import { drainer, type Readiness } from "./shutdown.ts";
import type { RequestSpans, Tracing } from "./tracing/tracing.ts";

declare module "fastify" {
  interface FastifyRequest {
    caller: Caller | null;
    reservation: Reservation | null;
    spans: RequestSpans | null;
  }
  interface FastifyContextConfig {
    protocol?: Protocol | undefined;
  }
  interface FastifyReply {
    events: EventStream | null;
  }
}

export interface ServerDeps {
  settings: Settings;
  authenticator: Authenticator;
  freezes: Freezes;
  admission: AdmissionControl;
  readiness: Readiness;
  meters: Meters;
  tracing?: Tracing | undefined;
  log: Log;
  publicUrl(): string;
}

const LONG_REPLY = 64 * 1024;
/** How long a caller may take none of its reply. */
const UNREAD_MS = 120_000;

const pathParameter = shapeReader(Name());

function fail(
  { settings, meters, log }: ServerDeps,
  thrown: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
): void {
  const error = asCountersignError(thrown, settings.limits);
  request.spans?.failed(error);
  request.reservation?.release();
  meters.answered(request.routeOptions.url ?? "none", error.code);
  // Shed requests are counted, not logged: a line for each would add to the load.
  if (error.status >= 500 && (error.code !== "overloaded" || error.cause)) {
    const level = error.code === "internal_error" ? "error" : "warn";
    log[level]({ request_id: request.id, route: request.routeOptions.url, err: error }, "a request failed");
  }
  // Fastify would close on a client that is still sending, which then sees a broken pipe and never the 413.
  if (error.code === "limit_exceeded" && !request.raw.complete) reply.removeHeader("connection");
  const { protocol } = request.routeOptions.config ?? {};
  const asked = (request.body as ParsedBody | undefined)?.value;
  const { status, body } = protocol?.error(error, request.id, asked) ?? {
    status: error.status,
    body: errorBody(error, request.id),
  };
  if (reply.events?.isOpen) reply.events.end(protocol?.errorEvent(error, request.id, asked) ?? jsonEvent(body));
  else if (!reply.sent)
    reply
      .code(status)
      .headers(errorHeaders(error))
      .header("x-request-id", request.id)
      .type(JSON_TYPE)
      .send(writeJson(body));
}

function sendJson(reply: FastifyReply, status: number, text: string): void {
  const long = text.length > LONG_REPLY;
  // Only a read can still be refused. Bytes wait for their reader outside the heap.
  if (long && reply.request.method === "GET") reply.request.reservation?.grow(Math.ceil(text.length / 4));
  reply
    .code(status)
    .type(JSON_TYPE)
    .send(long ? Buffer.from(text) : text);
}

/** A reply stays in memory until its caller has read it. */
function releaseWhenSent({ raw, request: { reservation } }: FastifyReply): void {
  if (!raw.destroyed && (!raw.writableEnded || raw.writableLength > LONG_REPLY)) {
    raw.setTimeout(UNREAD_MS, () => raw.destroy()).once("close", () => reservation?.release());
  } else {
    reservation?.release();
  }
}

function mount(server: FastifyInstance, deps: ServerDeps, route: Route): void {
  const bodies = route.body && shapeReader(route.body);
  const queries = route.query && shapeReader(route.query, { coerce: true });
  const handler = async (request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> => {
    try {
      const [id = ""] = Object.values(request.params as Record<string, string>);
      if (route.path.includes(":") && !pathParameter.check(id).ok) throw notFound("object", id);
      const body = bodies?.parse((request.body as ParsedBody | undefined)?.value ?? {});
      const query = queries?.parse(request.query);
      const caller = request.caller as Caller;
      const confirmKey = (): Promise<void> => deps.authenticator.confirm(caller);
      const answer = await route.handle({ caller, id, body, query, request, reply, confirmKey });
      if (answer !== undefined) sendJson(reply, route.status ?? 200, writeJson(answer));
      releaseWhenSent(reply);
      deps.meters.answered(route.path, "ok");
    } catch (thrown) {
      fail(deps, thrown, request, reply);
    }
    return reply;
  };
  const takesCookie = deps.settings.oidc !== undefined && route.roles !== "open" && !route.optionalKey;
  const onRequest = async (request: FastifyRequest, reply: FastifyReply): Promise<unknown> => {
    reply.header("x-request-id", request.id);
    if (deps.tracing && route.roles !== "open") request.spans = deps.tracing.begin(reply, route.path);
    // Moves clients with a kept connection to another replica, before this one stops listening.
    if (!deps.readiness.ready) reply.raw.setHeader("connection", "close");
    const authorization =
      authorizationOf(request.headers) ?? (takesCookie ? cookieAuthorization(deps.publicUrl(), request) : undefined);
    request.caller = await admit(deps, route, authorization);
    // Answered here, so that no body is ever read for a caller with no key.
    if (route.roles === "open") return handler(request, reply);
    request.reservation = deps.admission.admit(request.caller, request.raw, (error) =>
      fail(deps, error, request, reply),
    );
    return undefined;
  };
  server.route({ method: route.method, url: route.path, config: { protocol: route.protocol }, onRequest, handler });
}

export function createServer(deps: ServerDeps, routes: Route[]): FastifyInstance {
  const { settings, log } = deps;
  const server = Fastify({
    https: tlsOf(settings) ?? null,
    bodyLimit: settings.limits.body_bytes,
    // For the body of a request that was refused unread. AdmissionControl times the others.
    requestTimeout: Math.ceil(settings.limits.body_seconds + 10) * 1000,
    genReqId: () => newId("req"),
    routerOptions: { maxParamLength: 4096, ignoreTrailingSlash: true },
    frameworkErrors: (error, request, reply) => fail(deps, error, request, reply),
    clientErrorHandler: refuseMalformed,
    return503OnClosing: false,
  });
  server
    .decorateRequest("caller", null)
    .decorateRequest("reservation", null)
    .decorateRequest("spans", null)
    .decorateReply("events", null);
  const drain = drainer(server.server, settings.shutdown, log);
  server.addHook("preClose", async () => drain());
  const bodies = new BodyCache(settings.limits);
  const forgetting = setInterval(() => bodies.forgetIdle(), 60_000).unref();
  server.addHook("onClose", async () => clearInterval(forgetting));
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("application/json", { parseAs: "buffer" }, (request, bytes, done) => {
    let body: ParsedBody;
    try {
      body = bodies.readBody(bytes as Buffer, request.caller?.key_id ?? "");
      request.reservation?.parsed(body.values);
    } catch (error) {
      return done(error as Error);
    }
    done(null, body);
  });
  server.setErrorHandler((error, request, reply) => fail(deps, error, request, reply));
  // At the first hook, so that the body of a request for no route is never read.
  server.addHook("onRequest", (request, _reply, done) => {
    const { is404, method, url, headers } = request;
    done(is404 ? refusalOf(method, url.split("?")[0] as string, headers.upgrade) : undefined);
  });
  if (log.isLevelEnabled("debug")) {
    server.addHook("onResponse", async ({ id, method, routeOptions }, { statusCode, elapsedTime }) => {
      log.debug({ request_id: id, method, route: routeOptions.url, status: statusCode, ms: elapsedTime }, "request");
    });
  }
  for (const route of routes) mount(server, deps, route);
  return server;
}
