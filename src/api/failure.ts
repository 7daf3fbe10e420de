// Turns anything thrown into the one error body.

import { CountersignError, ERRORS, messageOf } from "../base/errors.ts";
import { SandboxError } from "../base/sandbox/sandbox.ts";
import type { Limits } from "../base/settings/limits.ts";
import { asStoreError } from "../store/failure.ts";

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
