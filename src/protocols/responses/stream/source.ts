// Reads the provider's events, for a governed stream and an open one alike.

import { isText } from "../../../base/json/lenient.ts";
import { documentOf } from "../../../base/json/read.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import type { ModelReply, Payload, StreamOptions } from "../../../base/protocol.ts";
import { upstreamFailed } from "../../../upstream/failure.ts";
import { isTerminal } from "./events.ts";

const EVENT_TYPE = /^[\w.:-]+$/;

export interface ReadEvent extends Payload {
  /** Empty if it has none that could name an event. */
  type: string;
  /** On one line. Undefined if some parser might read the provider's text otherwise. */
  text: string | undefined;
}

/** Removes what would pass for the gateway's own fields, and says whether there was any. */
function dropGatewayFields(response: unknown): boolean {
  if (!isObject(response) || !("tool_advice" in response || "model_resolution" in response)) return false;
  delete response.tool_advice;
  delete response.model_resolution;
  return true;
}

/** Undefined for what is no event. Throws a 502 for one that reports a failure. */
export function readEvent(
  { event, data }: { event?: string | undefined; data: string },
  read: StreamOptions["read"],
): ReadEvent | undefined {
  const text = data.trim();
  if (text === "" || text === "[DONE]") return undefined;
  const { value, document, verbatim } = read(text);
  const named = value.type ?? event;
  const type = typeof named === "string" && EVENT_TYPE.test(named) ? named : "";
  if (type === "error" || type === "response.failed") {
    const error = type === "error" ? value : isObject(value.response) && value.response.error;
    // `read` throws the error, without the gateway's credentials.
    read(writeJson({ error: error || "the response failed" }));
  }
  if (isTerminal(type) && !isObject(value.response)) throw upstreamFailed("ended its stream with no response");
  const isAsSent = !dropGatewayFields(value.response) && verbatim;
  return { value, document, verbatim, type, text: isAsSent && !text.includes("\n") ? text : undefined };
}

/** Words for the reader: not reasoning, and not the blank lines that some models put before a call. */
export const hasWords = ({ type, value }: ReadEvent): boolean =>
  (type === "response.output_text.delta" || type === "response.refusal.delta") && isText(value.delta);

/** The response of a stream's last event. */
export function finalResponse(last: ReadEvent | undefined): JsonObject {
  if (!last) throw upstreamFailed("ended its stream before the response did");
  return last.value.response as JsonObject;
}

export function assembled(value: JsonObject): ModelReply {
  return { value, document: documentOf(value), verbatim: false };
}
