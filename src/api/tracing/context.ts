// Reads the headers of W3C Trace Context.

import type { IncomingHttpHeaders } from "node:http";

const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;
const TRACESTATE = /^[\t -~]{1,4096}$/;

export interface TraceHeaders {
  traceparent?: string;
  tracestate?: string;
}

/** What is not valid is dropped, and a state means nothing without its parent. */
export function traceHeadersOf({ traceparent, tracestate }: IncomingHttpHeaders): TraceHeaders {
  if (typeof traceparent !== "string" || !TRACEPARENT.test(traceparent)) return {};
  return typeof tracestate === "string" && TRACESTATE.test(tracestate) ? { traceparent, tracestate } : { traceparent };
}
