// Turns anything thrown into the one error body.

import { maxHeaderSize, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { errorBody } from "../base/error-body.ts";
import { CountersignError, ERRORS, messageOf } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { SandboxError } from "../base/sandbox/sandbox.ts";
import type { Limits } from "../base/settings/limits.ts";
import { asStoreError } from "../store/failure.ts";
import { JSON_TYPE } from "./context.ts";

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

function errorOf(code: string | undefined): CountersignError {
  if (code !== "HPE_HEADER_OVERFLOW") return new CountersignError("bad_request", `The request is not HTTP (${code}).`);
  return new CountersignError("bad_request", `The headers are larger than ${maxHeaderSize} bytes.`, { status: 431 });
}

export function refuseMalformed({ code }: { code?: string }, socket: Socket): void {
  // A request that stalled may be retried, which a closed connection allows.
  if (socket.writable && code?.startsWith("HPE_")) {
    const error = errorOf(code);
    const id = newId("req");
    const body = JSON.stringify(errorBody(error, id));
    const framing = { "content-type": JSON_TYPE, "content-length": Buffer.byteLength(body), connection: "close" };
    const headers = Object.entries({ ...errorHeaders(error), "x-request-id": id, ...framing });
    const head = [`HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}`, ...headers.map((pair) => pair.join(": "))];
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
  }
  socket.destroy();
}
