// The one error class, and the stable codes that it carries.

/** One thing wrong with a document: where it is, as a JSON pointer, and how to fix it. */
export interface ValidationIssue {
  pointer: string;
  message: string;
}

interface Kind {
  status: number;
  /** Whether the same request may succeed later. */
  retry: boolean;
  meaning: string;
}

const final = (status: number, meaning: string): Kind => ({ status, retry: false, meaning });
const retryable = (status: number, meaning: string): Kind => ({ status, retry: true, meaning });

export const ERRORS = {
  invalid_json: final(400, "The body is not one unambiguous JSON value."),
  bad_request: final(400, "The HTTP request is malformed."),
  unsupported_api: final(400, "A provider's route or field that would get round the checks. A WebSocket gets 426."),
  advice_not_allowed: final(400, "A key with a profile sent `tool_advice`."),
  hosted_tool_not_allowed: final(400, "The provider would run a tool that is not in the profile's `hosted_tools`."),
  upstream_rejected: final(400, "The upstream refused the request. Its status and message are kept."),
  invalid_api_key: final(401, "The key or session is missing, unknown, revoked or ended."),
  upstream_denied: final(403, "The upstream refused the gateway's credential or account. Its 401, 402 or 403 is kept."),
  invalid_signature: final(401, "A request to the route for Slack is not signed by Slack, or is too old."),
  sign_in_failed: final(401, "The OpenID provider's answer gives no session. The message says why."),
  forbidden: final(403, "The key's roles or tenant do not allow this."),
  frozen: final(403, "An admin has frozen the principal, its profile or a tool that the reply calls."),
  profile_missing: final(403, "The key names a profile that is not in the settings."),
  vote_not_allowed: final(403, "This principal may not vote on this hold."),
  tool_call_held: final(403, "A forced or structured reply had its calls held. The message names the holds."),
  not_found: final(404, "No such route, or no such object in this tenant."),
  request_timeout: retryable(408, "The body took longer than `limits.body_seconds` to arrive."),
  already_exists: final(409, "An object of that name exists."),
  revision_mismatch: final(409, "`expected_revision` is not the current revision."),
  role_conflict: final(409, "A principal with the `agent` role can have no other."),
  digest_mismatch: final(409, "`call_digest` is not the held call's."),
  edit_refused: final(409, "The edited call is blocked, or cannot be approved. The hold is unchanged."),
  invalid_state: final(409, "The object's state does not allow this step."),
  idempotency_in_flight: retryable(409, "A request with this `Idempotency-Key` is still running."),
  idempotency_spent: final(409, "This `Idempotency-Key` was used for a stream, or its reply no longer replays."),
  limit_exceeded: final(413, "Input is past a limit, which the message names."),
  unsupported_media_type: final(415, "The body is not `application/json`."),
  invalid_request: final(422, "The request breaks the contract. `details` lists every fault."),
  idempotency_mismatch: final(422, "This `Idempotency-Key` was used with another body."),
  model_substitution: final(422, "`strict_model` is set and another model would answer."),
  rate_limited: retryable(429, "The key is over its rate limit. See `Retry-After`."),
  reader_too_slow: retryable(429, "A subscription's reader fell too far behind, and its stream was ended."),
  upstream_rate_limited: retryable(429, "The upstream is limiting requests. Its `Retry-After` is kept."),
  internal_error: retryable(500, "A fault in the gateway. The log has it under the request id."),
  invalid_setting: final(500, "A setting, or a file that a command reads, is wrong. Commands only."),
  invalid_bundle: final(500, "Rules did not build or load. Commands only."),
  gateway_unreachable: retryable(502, "No gateway answered at that address. Commands and the console only."),
  sign_in_unavailable: retryable(502, "The OpenID provider did not answer, or is not the configured issuer."),
  upstream_failed: retryable(502, "The upstream failed, fell silent or sent no completion."),
  mcp_server_failed: retryable(502, "An MCP server did not start, failed, or sent what cannot be used."),
  upstream_not_configured: final(503, "No upstream is set."),
  store_unavailable: retryable(503, "The database did not answer or commit. No call left."),
  judgement_failed: retryable(503, "The rules or evidence failed at release. Nothing was released."),
  replica_unreachable: retryable(503, "The replica that may hold this subscription could not be asked."),
  overloaded: retryable(503, "A queue is full, or the gateway is shutting down."),
  deadline_exceeded: retryable(504, "The completion took longer than `limits.completion_seconds`."),
} satisfies Record<string, Kind>;

export type ErrorCode = keyof typeof ERRORS;

export interface ErrorOptions {
  details?: ValidationIssue[];
  param?: string;
  /** Replaces the code's usual status, to keep an upstream's. */
  status?: number;
  headers?: Record<string, string>;
  /** The provider's own code for the failure, by which some clients decide what to do. */
  upstreamCode?: string | undefined;
  /** For the log only. */
  cause?: unknown;
}

export class CountersignError extends Error {
  override readonly name = "CountersignError";
  readonly code: ErrorCode;
  readonly status: number;
  readonly details: ValidationIssue[];
  readonly param: string | null;
  readonly headers: Record<string, string>;
  readonly upstreamCode: string | undefined;

  constructor(code: ErrorCode, message: string, options: ErrorOptions = {}) {
    super(message, { cause: options.cause });
    this.code = code;
    this.status = options.status ?? ERRORS[code].status;
    this.details = options.details ?? [];
    this.param = options.param ?? null;
    this.headers = options.headers ?? {};
    this.upstreamCode = options.upstreamCode;
  }
}

export function describeIssues(issues: readonly ValidationIssue[]): string {
  return issues.map(({ pointer, message }) => (pointer ? `${pointer}: ${message}` : message)).join("; ");
}

/** The message repeats every fault, because most clients show nothing else. */
export function invalidRequest(issues: ValidationIssue[], code: ErrorCode = "invalid_request"): CountersignError {
  const param = issues[0]?.pointer.split("/")[1];
  return new CountersignError(code, describeIssues(issues), { details: issues, ...(param && { param }) });
}

export function notFound(what: string, id: string): CountersignError {
  return new CountersignError("not_found", `No ${what} ${JSON.stringify(id)}.`);
}

/** Thrown values may be strings or plain objects. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown === "object" && thrown !== null && "message" in thrown) return String(thrown.message);
  return String(thrown);
}
