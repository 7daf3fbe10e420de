// `refusal_retries`: refused calls are answered to the model as errors, and it is asked again within the same request.
//
// The client gets the attempts as one reply. Each is judged against the client's own conversation, since no refused call
// has run, and so a retry's holds belong to that conversation like any others.

import { holdsOfCalls } from "../approvals/join.ts";
import type { CallGroup, ToolCall } from "../base/calls.ts";
import { CountersignError, type ErrorCode } from "../base/errors.ts";
import { readJson } from "../base/json/read.ts";
import { type JsonObject, parseObject, writeJson } from "../base/json/value.ts";
import type { EventEdit, ModelProtocol, ModelRequest, RefusedAttempt, RetryAdapter } from "../base/protocol.ts";
import type { Doubt } from "../judge/doubts.ts";
import { callDigest } from "../receipts/digests.ts";
import type { Db } from "../store/database.ts";
import type { Advice } from "./advice.ts";
import type { RequestContext } from "./context.ts";
import type { Generated } from "./generate.ts";
import { conversationKeys } from "./holds.ts";
import type { CallsToGovern } from "./judging.ts";
import { noticeOf, toolErrorOf, type WithheldCall } from "./notice.ts";
import type { RequestOutcome } from "./outcome.ts";

/** The refused attempts of a request, as JSON. */
export interface EarlierAttempts extends Pick<RequestOutcome, "advice" | "withheld"> {
  count: number;
  /** All of them as one reply, with their notices and no call. */
  reply: JsonObject;
}

/** One answer of the model's. */
export interface ModelAttempt extends Generated {
  /** The fields that were sent in the place of the caller's. */
  replaced: JsonObject;
  groups: CallGroup[];
  earlier: EarlierAttempts | undefined;
}

/** How the model is asked again. */
export interface Retry extends Pick<ModelAttempt, "replaced"> {
  earlier: EarlierAttempts;
  continued: ContinuedStream | undefined;
}

/** Whether every call is withheld for good. A hold that is pending or has expired was refused by nobody. */
export function isRefusal({ groups, withheld }: RequestOutcome): boolean {
  const ended = ({ hold: { status } }: WithheldCall): boolean => status === "blocked" || status === "denied";
  return withheld.length > 0 && withheld.every(ended) && groups.every(({ calls }) => calls.length === 0);
}

/** Undefined where asking again would go past the caller's token cap or the provider's filter, or cannot be put. */
function refusedAttempt(
  reply: JsonObject,
  groups: CallGroup[],
  { withheld }: RequestOutcome,
): RefusedAttempt | undefined {
  const [group] = groups;
  if (!group || groups.length > 1 || group.calls.some(({ kind }) => kind === "unknown")) return undefined;
  if (group.completion?.status === "incomplete" || group.completion?.status === "filtered") return undefined;
  // Providers refuse a conversation with arguments that they cannot parse.
  const readable = (call: ToolCall): ToolCall => (parseObject(call.arguments) ? call : { ...call, arguments: "{}" });
  const refused = group.calls.map((call, at) => ({
    call: readable(call),
    error: toolErrorOf(withheld[at] as WithheldCall),
  }));
  return { reply, reasoning: group.reasoning, refused };
}

/** The verdicts of every attempt, oldest first. */
export function withEarlier(
  earlier: EarlierAttempts | undefined,
  { advice, withheld }: RequestOutcome,
): Pick<RequestOutcome, "advice" | "withheld"> {
  if (!earlier) return { advice, withheld };
  const calls: Advice["calls"] = advice.calls.map((call) => ({ ...call, retry: earlier.count }));
  return {
    advice: { ...advice, calls: [...earlier.advice.calls, ...calls], held: [...earlier.advice.held, ...advice.held] },
    withheld: [...earlier.withheld, ...withheld],
  };
}

/** Undefined if the outcome is the request's reply. `body` is the caller's. */
export function nextRetry(
  protocol: ModelProtocol,
  { stream, structured }: ModelRequest,
  body: JsonObject,
  { answer: { value: reply }, write, replaced, groups, earlier: before }: ModelAttempt,
  outcome: RequestOutcome,
): Retry | undefined {
  // A client that parses the reply's text would fail on a notice, or on the words of two attempts.
  if (!isRefusal(outcome) || (structured && groups.some(({ text }) => text.trim() !== ""))) return undefined;
  const refused = refusedAttempt(reply, groups, outcome);
  const fields = refused && protocol.retry.askAgain({ ...body, ...replaced }, refused);
  if (!fields) return undefined;
  const notice = structured ? undefined : `${noticeOf(outcome.withheld, true)}\n\n`;
  const own = protocol.writeReply(
    reply,
    outcome.groups.map((group) => ({ ...group, notice })),
  );
  const { advice, withheld } = withEarlier(before, outcome);
  const earlier = {
    count: (before?.count ?? 0) + 1,
    reply: before ? protocol.retry.join(before.reply, own) : own,
    advice,
    // A hold may be its whole row, and this is stored under an idempotency key.
    withheld: withheld.map(({ hold: { id, status, comment, blockedBy }, ...call }) => ({
      ...call,
      hold: { id, status, ...(comment && { comment }), ...(blockedBy && { blockedBy }) },
    })),
  };
  const continued = stream ? new ContinuedStream(protocol.retry, earlier.reply, write({}, own)) : undefined;
  return { replaced: { ...replaced, ...fields }, earlier, continued };
}

const AFTER_DENIAL: Doubt = {
  code: "retry_after_denial",
  message: "the model proposed it after a person denied a call",
};

/**
 * After a person's denial every call needs approval. So does one that was held for that reason and is now proposed
 * again, even as the model's first choice: it must meet its hold, and not leave past it.
 */
export async function denialDoubts(
  db: Db,
  { caller }: RequestContext,
  { request, scope, groups }: CallsToGovern,
  earlier: EarlierAttempts | undefined,
): Promise<Doubt[]> {
  const digests = groups.flatMap(({ calls }) => calls.map(callDigest));
  if (digests.length === 0) return [];
  const isDenied = ({ hold, reasons }: WithheldCall): boolean =>
    hold.status === "denied" || reasons.some(followsDenial);
  if (earlier?.withheld.some(isDenied)) return [AFTER_DENIAL];
  const keys = conversationKeys(caller, scope.collection_id, request);
  const held = keys ? await holdsOfCalls(db, caller.tenant, keys, digests) : [];
  return held.some(({ reasons }) => reasons.some(followsDenial)) ? [AFTER_DENIAL] : [];
}

const followsDenial = ({ code }: { code: string }): boolean => code === AFTER_DENIAL.code;

const UPSTREAM_FAILURES: ReadonlySet<ErrorCode> = new Set([
  "upstream_failed",
  "upstream_rejected",
  "upstream_denied",
  "upstream_rate_limited",
  "model_substitution",
  "deadline_exceeded",
]);

export const isUpstreamFailure = (error: unknown): boolean =>
  error instanceof CountersignError && UPSTREAM_FAILURES.has(error.code);

/** Rewrites the events in text that a gate has let out, which are each on one line. `[DONE]` is kept if `ends`. */
function editEvents(text: string, edit: EventEdit, ends: boolean): string {
  return text.replace(/((?:event: [^\n]*\n)?data: )([^\n]*)\n\n/g, (whole, head: string, data: string) => {
    if (data === "[DONE]") return ends ? whole : "";
    const event = edit(readJson(data).value as JsonObject);
    return event ? `${head}${writeJson(event)}\n\n` : "";
  });
}

/** Puts a retry's stream after that of the earlier attempts. It sees only what the gates have let out. */
export class ContinuedStream {
  /** Whether any of it has been written. Until then, the earlier attempt can still end the stream. */
  begun = false;
  /** The rest of the earlier attempt, less its ending. */
  readonly #lead: string;
  readonly #edit: EventEdit;

  /** `tail` would have ended the stream with `earlier`. */
  constructor(adapter: RetryAdapter, earlier: JsonObject, tail: string) {
    const events: JsonObject[] = [];
    const unlessEnding: EventEdit = (event) => {
      events.push(event);
      return adapter.endsStream(event) ? undefined : event;
    };
    this.#lead = editEvents(tail, unlessEnding, false);
    this.#edit = adapter.continueStream(earlier, events);
  }

  /** For text that may not be sent after all. */
  preview(text: string): string {
    return (this.begun ? "" : this.#lead) + editEvents(text, this.#edit, true);
  }

  /** For text that is written now. */
  take(text: string): string {
    const edited = this.preview(text);
    this.begun = true;
    return edited;
  }
}
