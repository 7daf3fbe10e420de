// The body of an error on the gateway's own routes. It has OpenAI's shape, so that its clients show the message.

import { type Static, Type } from "@sinclair/typebox";
import { type CountersignError, ERRORS, type ErrorCode } from "./errors.ts";
import { Closed, Nullable, OneOf } from "./json/shape.ts";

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
