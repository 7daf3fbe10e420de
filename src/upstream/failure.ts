// What goes wrong upstream, as the gateway's own errors.

import { CountersignError, type ErrorCode } from "../base/errors.ts";
import { type ProxyServer, proxyRefusal } from "../base/http/proxy.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";

export type Redact = (text: string) => string;
export type ReplyHeaders = Record<string, string | string[] | undefined>;

const MAX_MESSAGE = 4000;
const CALLERS_FAULT = new Set([400, 404, 413, 422]);
/** Below 500, those that may end by themselves. 498 is Groq's for a lack of capacity. */
const PASSING = new Set([408, 409, 425, 498]);
/** Anthropic's clients turn to another model at this status alone. */
const OVERLOADED = 529;
const NO_RETRY = { "x-should-retry": "false" };

const RATE_HEADER = /^(x-ratelimit-|anthropic-ratelimit-|ratelimit(-|$))/;
const RETRY_HEADER = /^(retry-after|retry-after-ms|x-should-retry)$/;
const ID_HEADERS = ["x-request-id", "request-id", "apim-request-id", "x-amzn-requestid"];
const PLAIN_VALUE = /^[ -~]{1,200}$/;

/** `said` is the provider's own words. They may quote the prompt, so the log gets the summary alone. */
export function upstreamFailed(summary: string, said?: string, upstreamCode?: string): CountersignError {
  const message = `The upstream ${summary}`;
  return new CountersignError("upstream_failed", said ? `${message}: ${said}` : `${message}.`, {
    cause: message,
    upstreamCode,
  });
}

/** Names the error's code only, since its message may hold the provider's address. */
export function connectionFailed(cause: Error & { code?: unknown }, proxy?: ProxyServer): CountersignError {
  const refused = proxy && proxyRefusal(cause);
  const why = refused ? `the proxy answered ${refused}` : typeof cause.code === "string" ? cause.code : cause.name;
  const way = proxy ? ` through the proxy in ${proxy.variable}` : "";
  return new CountersignError("upstream_failed", `The upstream connection${way} failed (${why}).`, {
    cause,
    ...(refused && refused < 500 && { headers: NO_RETRY }),
  });
}

/** Providers nest the error, flatten it, give a bare string or wrap it in an array. */
function errorIn(body: unknown): JsonObject {
  const outer = Array.isArray(body) ? body[0] : body;
  const error = isObject(outer) && outer.error ? outer.error : outer;
  return isObject(error) ? error : { message: error };
}

export function messageIn(body: unknown, redact: Redact): string | undefined {
  const error = errorIn(body);
  const said = error.message ?? error.detail;
  if (!said) return undefined;
  return redact(typeof said === "string" ? said : JSON.stringify(said)).slice(0, MAX_MESSAGE);
}

/** For an error that the provider reports in the place of a reply, or within a stream. */
export function reportedFailure(summary: string, body: unknown, redact: Redact): CountersignError {
  const { code } = errorIn(body);
  return upstreamFailed(summary, messageIn(body, redact), typeof code === "string" ? redact(code) : undefined);
}

export function parseErrorBody(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text.trimStart().startsWith("<") ? undefined : text.trim();
  }
}

function headersLike(pattern: RegExp, headers: ReplyHeaders, redact: Redact): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const name in headers) {
    const value = headers[name];
    if (pattern.test(name) && typeof value === "string" && PLAIN_VALUE.test(value)) kept[name] = redact(value);
  }
  return kept;
}

/** The provider's rate limits, and its id for the request under another name, since `X-Request-Id` is the gateway's. */
export function passedHeaders(headers: ReplyHeaders, redact: Redact): Record<string, string> {
  const kept = headersLike(RATE_HEADER, headers, redact);
  const id = ID_HEADERS.map((name) => headers[name]).find(Boolean);
  if (typeof id === "string" && PLAIN_VALUE.test(id)) kept["x-upstream-request-id"] = redact(id);
  return kept;
}

function codeFor(status: number, { metadata }: JsonObject): ErrorCode {
  // OpenRouter's moderation. The request is at fault, so no fallback gets it.
  const flagged = status === 403 && isObject(metadata) && (metadata.reasons || metadata.flagged_input);
  if (flagged || CALLERS_FAULT.has(status)) return "upstream_rejected";
  if (status >= 401 && status <= 403) return "upstream_denied";
  return status === 429 ? "upstream_rate_limited" : "upstream_failed";
}

function summaryOf(status: number): string {
  if (status === 401) return "The upstream refused the gateway's credential (401)";
  if (status === 407) return "A proxy before the upstream answered 407";
  return `The upstream answered ${status}${status >= 300 && status < 400 ? ", and redirects are not followed" : ""}`;
}

/** The error for any status but 200. */
export function refusal(status: number, sent: ReplyHeaders, text: string, redact: Redact): CountersignError {
  // Providers quote part of a key that they refuse.
  const body = status === 401 || status === 407 || (status >= 300 && status < 400) ? undefined : parseErrorBody(text);
  const error = errorIn(body);
  const { param, code: theirs } = error;
  const code = codeFor(status, error);
  const [summary, said] = [summaryOf(status), messageIn(body, redact)];
  const isOurs = code === "upstream_failed" || code === "upstream_denied";
  const isFinal = status >= 300 && status < 500 && status !== 429 && !PASSING.has(status);
  return new CountersignError(code, said ? (isOurs ? `${summary}: ${said}` : said) : `${summary}.`, {
    ...((code !== "upstream_failed" || status === OVERLOADED) && { status }),
    headers: { ...(isFinal && NO_RETRY), ...passedHeaders(sent, redact), ...headersLike(RETRY_HEADER, sent, redact) },
    cause: `${summary}.`,
    ...(typeof param === "string" && { param: redact(param) }),
    ...(typeof theirs === "string" && { details: [{ pointer: "", message: `upstream code: ${redact(theirs)}` }] }),
  });
}
