// What goes wrong upstream, as the gateway's own errors.

import { CountersignError } from "../base/errors.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";

export type Redact = (text: string) => string;
export type ReplyHeaders = Record<string, string | string[] | undefined>;

const MAX_MESSAGE = 4000;
const CALLERS_FAULT = new Set([400, 404, 413, 422]);
const CREDENTIAL_REFUSED = new Set([401, 403, 407]);

/** `said` is the provider's own words. They may quote the prompt, so the log gets the summary alone. */
export function upstreamFailed(summary: string, said?: string, upstreamCode?: string): CountersignError {
  const message = `The upstream ${summary}`;
  return new CountersignError("upstream_failed", said ? `${message}: ${said}` : `${message}.`, {
    cause: message,
    upstreamCode,
  });
}

/** Names the error's code only, since its message may hold the provider's address. */
export function connectionFailed(cause: Error & { code?: unknown }): CountersignError {
  const code = typeof cause.code === "string" ? cause.code : cause.name;
  const what = code === "UND_ERR_HEADERS_TIMEOUT" ? "did not answer in timeout_seconds" : `connection failed (${code})`;
  return new CountersignError("upstream_failed", `The upstream ${what}.`, { cause });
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

function retryHeaders(headers: ReplyHeaders): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const name of ["retry-after", "retry-after-ms"]) {
    const value = headers[name];
    if (typeof value === "string" && /^[\w ,:.]{1,40}$/.test(value)) kept[name] = value;
  }
  return kept;
}

/** The error for any status but 200. */
export function refusal(status: number, headers: ReplyHeaders, text: string, redact: Redact): CountersignError {
  // Its words are left out, because providers quote part of the key.
  if (CREDENTIAL_REFUSED.has(status)) return upstreamFailed(`refused the gateway's credential (${status})`);
  if (status >= 300 && status < 400) return upstreamFailed(`answered ${status}, and redirects are not followed`);
  const body = parseErrorBody(text);
  const said = messageIn(body, redact);
  if (status !== 429 && !CALLERS_FAULT.has(status)) return upstreamFailed(`answered ${status}`, said);

  const { param, code } = errorIn(body);
  const summary = `The upstream answered ${status}.`;
  return new CountersignError(status === 429 ? "upstream_rate_limited" : "upstream_rejected", said ?? summary, {
    status,
    headers: retryHeaders(headers),
    cause: summary,
    ...(typeof param === "string" && { param: redact(param) }),
    ...(typeof code === "string" && { details: [{ pointer: "", message: `upstream code: ${redact(code)}` }] }),
  });
}
