// A route as data: what it takes and answers, for the server and the OpenAPI document alike.

import type { Static, TSchema } from "@sinclair/typebox";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Protocol } from "../base/protocol.ts";
import type { Caller, Role } from "../identity/caller.ts";

type Read<S> = S extends TSchema ? Static<S> : undefined;

export interface Context<Body = unknown, Query = unknown> {
  /** On an open route, a caller with no key. */
  caller: Caller;
  /** The one parameter of the path, or empty. */
  id: string;
  body: Body;
  query: Query;
  request: FastifyRequest;
  reply: FastifyReply;
  /** Throws once the caller's key is revoked. For replies that are sent long after the request was authenticated. */
  confirmKey(): Promise<void>;
}

export interface Route<
  Body extends TSchema | undefined = TSchema | undefined,
  Query extends TSchema | undefined = TSchema | undefined,
> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With at most one parameter, as in `/v1/keys/:id`. */
  path: string;
  summary: string;
  /** The caller needs one of these. */
  roles: readonly Role[] | "open";
  /** Needs no key under `auth: optional`. */
  optionalKey?: boolean;
  /** While the database is away, takes an auditor's key as it was last read. */
  outlastsStore?: boolean;
  /** Whose errors and keep-alives it sends, in the place of the gateway's own. */
  protocol?: Protocol;
  body?: Body;
  /** Documents a body that the handler checks itself, since its issues depend on the caller. */
  contract?: TSchema;
  query?: Query;
  /** Request headers that it reads, with what each does. */
  headers?: Record<string, string>;
  /** Default 200. */
  status?: number;
  /** The JSON that it answers with. */
  answers?: TSchema;
  /** When it answers 202, with no body. */
  accepts?: string;
  /** When it answers 204. */
  noContent?: string;
  /** The data of each event, when it answers with a stream. */
  events?: TSchema;
  /** The body of its errors. Default: `ErrorBody`. */
  errors?: TSchema;
  /** What it answers with, when that is neither JSON nor events. `line` is for JSON lines. */
  media?: { type: string; line?: TSchema };
  /** Answers with the value to send as JSON, or with nothing once it has taken over the reply. */
  handle(context: Context<Read<Body>, Read<Query>>): Promise<unknown> | unknown;
}

export type GroupedRoute = Route & { group: string };

/** Gives the handler the types of its shapes. */
export function route<Body extends TSchema | undefined = undefined, Query extends TSchema | undefined = undefined>(
  declared: Route<Body, Query>,
): Route {
  return declared as Route;
}
