// The HTTP door: authorise, parse, call one function, format.

import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { Settings } from "../config/settings.ts";
import { tlsOf } from "../config/tls.ts";
import { notFound } from "../errors.ts";
import type { Authenticator } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { newId } from "../ids.ts";
import { Name, shapeReader } from "../json/shape.ts";
import { writeJson } from "../json/value.ts";
import type { Log } from "../log.ts";
import { admit } from "./access.ts";
import { type Body, readBody } from "./body.ts";
import { drainer } from "./drain.ts";
import { dataEvent, type EventStream } from "./events.ts";
import { JSON_TYPE } from "./exchange.ts";
import { asCountersignError, errorBody, errorHeaders } from "./failure.ts";
import { refuseMalformed } from "./malformed.ts";
import type { Route } from "./route.ts";

declare module "fastify" {
  interface FastifyRequest {
    caller: Caller | null;
  }
  interface FastifyReply {
    events: EventStream | null;
  }
}

export interface ServerParts {
  settings: Settings;
  authenticator: Authenticator;
  log: Log;
}

const pathParameter = shapeReader(Name());

function fail({ settings, log }: ServerParts, thrown: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const error = asCountersignError(thrown, settings.limits);
  if (error.status >= 500) {
    const level = error.code === "internal_error" ? "error" : "warn";
    log[level]({ request_id: request.id, route: request.routeOptions.url, err: error }, "a request failed");
  }
  const body = errorBody(error, request.id);
  if (reply.events?.isOpen) reply.events.end(dataEvent(body));
  else
    reply
      .code(error.status)
      .headers(errorHeaders(error))
      .header("x-request-id", request.id)
      .type(JSON_TYPE)
      .send(writeJson(body));
}

function mount(server: FastifyInstance, parts: ServerParts, route: Route): void {
  const bodies = route.body && shapeReader(route.body);
  const queries = route.query && shapeReader(route.query, { coerce: true });
  server.route({
    method: route.method,
    url: route.path,
    onRequest: async (request, reply) => {
      reply.header("x-request-id", request.id);
      request.caller = await admit(parts, route, request.headers.authorization);
    },
    handler: async (request, reply) => {
      try {
        const [id = ""] = Object.values(request.params as Record<string, string>);
        if (route.path.includes(":") && !pathParameter.check(id).ok) throw notFound("object", id);
        const body = bodies?.parse((request.body as Body | undefined)?.value ?? {});
        const query = queries?.parse(request.query);
        const answer = await route.handle({ caller: request.caller as Caller, id, body, query, request, reply });
        if (answer !== undefined)
          reply
            .code(route.status ?? 200)
            .type(JSON_TYPE)
            .send(writeJson(answer));
      } catch (thrown) {
        fail(parts, thrown, request, reply);
      }
      return reply;
    },
  });
}

export function createServer(parts: ServerParts, routes: Route[]): FastifyInstance {
  const { settings, log } = parts;
  const server = Fastify({
    https: tlsOf(settings) ?? null,
    bodyLimit: settings.limits.body_bytes,
    genReqId: () => newId("req"),
    routerOptions: { maxParamLength: 4096, ignoreTrailingSlash: true },
    frameworkErrors: (error, request, reply) => fail(parts, error, request, reply),
    clientErrorHandler: refuseMalformed,
    return503OnClosing: false,
  });
  server.decorateRequest("caller", null).decorateReply("events", null);
  const drain = drainer(server.server);
  server.addHook("preClose", async () => drain());
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request, bytes, done) => {
    let body: Body;
    try {
      body = readBody(bytes as Buffer, settings.limits);
    } catch (error) {
      return done(error as Error);
    }
    done(null, body);
  });
  server.setErrorHandler((error, request, reply) => fail(parts, error, request, reply));
  // At the first hook, so that the body of a request for no route is never read.
  server.addHook("onRequest", (request, _reply, done) => {
    done(request.is404 ? notFound("route", `${request.method} ${request.url.split("?")[0]}`) : undefined);
  });
  if (log.isLevelEnabled("debug")) {
    server.addHook("onResponse", async ({ id, method, routeOptions }, { statusCode, elapsedTime }) => {
      log.debug({ request_id: id, method, route: routeOptions.url, status: statusCode, ms: elapsedTime }, "request");
    });
  }
  for (const route of routes) mount(server, parts, route);
  return server;
}
