// The gateway's errors as Anthropic's clients read them.

import { type Static, Type } from "@sinclair/typebox";
import { type CountersignError, ERRORS, type ErrorCode } from "../../base/errors.ts";
import { Closed, OneOf } from "../../base/json/shape.ts";

export const MessagesError = Closed({
  type: Type.Literal("error"),
  error: Closed({
    type: Type.String(),
    message: Type.String(),
    code: OneOf(Object.keys(ERRORS) as ErrorCode[]),
    details: Closed({
      issues: Type.Array(Closed({ pointer: Type.String(), message: Type.String() })),
      error_code: Type.Optional(Type.String()),
      unsupported: Type.Optional(Type.Array(Type.String())),
    }),
  }),
  request_id: Type.String(),
});
export type MessagesError = Static<typeof MessagesError>;

const TYPES: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  504: "timeout_error",
  529: "overloaded_error",
};

/** On this, the SDK's tool runner sends the whole conversation instead. */
const NO_THREADS = { error_code: "thread_unsupported_request", unsupported: ["thread"] };

/** Some clients retry these whatever `x-should-retry` says. */
const isRetried = (status: number): boolean => status === 409 || status >= 500;

export function errorOf(error: CountersignError, request_id: string): { status: number; body: MessagesError } {
  const { code, message, param, details: issues } = error;
  const status = !ERRORS[code].retry && isRetried(error.status) ? 400 : error.status;
  const type = TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
  const details = { issues, ...(code === "unsupported_api" && param === "thread" && NO_THREADS) };
  return { status, body: { type: "error", error: { type, message, code, details }, request_id } };
}
