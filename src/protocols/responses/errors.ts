// The gateway's errors in the forms after which clients of the Responses API retry only when that can help.

import { errorBody } from "../../base/error-body.ts";
import { type CountersignError, ERRORS } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json/value.ts";
import { writeEvent } from "./stream/events.ts";

/** Past every event that can have come before. */
const LAST_SEQUENCE = 2 ** 31 - 2;

/** The SDKs repeat a 409 or a 5xx, and Codex a 403 too, which would ask the model again for calls that are held. */
export function errorReply(error: CountersignError, requestId: string): { status: number; body: JsonObject } {
  const { code, status } = error;
  const isRepeatedInVain = !ERRORS[code].retry && (code === "tool_call_held" || status === 409 || status >= 500);
  return { status: isRepeatedInVain ? 400 : status, body: errorBody(error, requestId) };
}

/** Codex reads only `response.failed`, and stops only at some codes. The SDKs throw at an `error`. */
export function errorEvent(failure: CountersignError, requestId: string): string {
  const { error } = errorBody(failure, requestId);
  const { message, param } = error;
  const code = failure.upstreamCode ?? (ERRORS[failure.code].retry ? error.code : "invalid_prompt");
  const response = { id: requestId, object: "response", status: "failed", output: [], error: { code, message } };
  return (
    writeEvent({ type: "response.failed", sequence_number: LAST_SEQUENCE, response, error }) +
    writeEvent({ type: "error", sequence_number: LAST_SEQUENCE + 1, code: error.code, message, param, error })
  );
}
