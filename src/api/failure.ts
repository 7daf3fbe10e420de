// Turns anything thrown into the one error body.

import { type Static, Type } from "@sinclair/typebox";
import { CountersignError, ERRORS, type ErrorCode, messageOf } from "../base/errors.ts";
import { Closed, Nullable, OneOf } from "../base/json/shape.ts";
import { SandboxError } from "../base/sandbox/sandbox.ts";
import type { Limits } from "../base/settings/limits.ts";
import { asStoreError } from "../store/failure.ts";

export const ErrorBody = Closed({
  error: Closed({
    message: Type.String(),
    type: Type.String(),
    code: OneOf(Object.keys(ERRORS) as ErrorCode[]),
    param: Nullable(Type.String()),
    request_id: Type.String(),
    details: Type.Array(Closed({ pointer: Type.String(), message: Type.String() })),
  }),
});
export type ErrorBody = Static<typeof ErrorBody>;

const TYPES: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  409: "conflict_error",
  429: "rate_limit_error",
};

export function errorBody({ message, status, code, param, details }: CountersignError, request_id: string): ErrorBody {
  const type = TYPES[status] ?? (status < 500 ? "invalid_request_error" : "server_error");
  return { error: { message, type, code, param, request_id, details } };
}

export function errorHeaders({ code, headers }: CountersignError): Record<string, string> {
  if (code === "overloaded") return { "retry-after": "1", ...headers };
  return ERRORS[code].retry ? headers : { ...headers, "x-should-retry": "false" };
}

/** Fastify's own errors are told by their status. */
export function asCountersignError(thrown: unknown, limits: Limits): CountersignError {
  if (thrown instanceof CountersignError) return thrown;
  if (thrown instanceof SandboxError) {
    return new CountersignError("overloaded", "The tool schemas could not be checked just now.", { cause: thrown });
  }
  const status = (thrown as { statusCode?: number } | undefined)?.statusCode ?? 500;
  if (status === 413) {
    return new CountersignError(
      "limit_exceeded",
      `The body is larger than ${limits.body_bytes} bytes (limits.body_bytes).`,
    );
  }
  if (status === 415) return new CountersignError("unsupported_media_type", "Send Content-Type: application/json.");
  if (status < 500) return new CountersignError("bad_request", messageOf(thrown));
  return asStoreError(thrown) ?? new CountersignError("internal_error", "The gateway failed.", { cause: thrown });
}
