// The upstream's stage: the request goes out without the gateway's fields, and a whole answer comes back.

import type { Limits } from "../config/limits.ts";
import type { Contract } from "../contract/contracts.ts";
import { ChatOptions } from "../contract/options.ts";
import { CountersignError } from "../errors.ts";
import { onlyMembers, withFields } from "../json/members.ts";
import { extend, type JsonObject, writeJson } from "../json/value.ts";
import type { Ledger } from "../receipts/ledger.ts";
import { type Answer, answerText } from "../upstream/answer.ts";
import type { Plan } from "../upstream/plan.ts";
import { relay } from "../upstream/relay.ts";
import type { Upstream, UpstreamCall } from "../upstream/upstream.ts";
import type { Exchange, Source } from "./exchange.ts";
import type { Attempt } from "./idempotency.ts";
import { refusesWhenHeld } from "./withhold.ts";

const OPTIONS = new Set(Object.keys(ChatOptions.properties));

export interface Generated {
  answer: Answer;
  /** The reply, or the rest of its stream. `completion` takes the place of the provider's. */
  text(extras: JsonObject, completion?: JsonObject): string;
  /** Undefined once the key needs nothing more stored. */
  attempt: Attempt | undefined;
}

export interface Generation {
  plan: Plan;
  contract: Contract | undefined;
  /** Set when they are not the caller's own. */
  messages: unknown[] | undefined;
  attempt: Attempt | undefined;
}

type Outgoing = Pick<UpstreamCall, "body" | "raw">;

function outgoing(given: JsonObject, { text, members }: Source, messages: unknown[] | undefined): Outgoing {
  const passes = (field: string): boolean => !OPTIONS.has(field) && !(messages && field === "messages");
  if (members.every(([field]) => passes(field))) return { body: given, raw: text };
  const body = Object.fromEntries(Object.entries(given).filter(([field]) => passes(field)));
  const raw = onlyMembers(text, members, passes);
  return messages ? { body: extend(body, { messages }), raw: withFields(raw, { messages }) } : { body, raw };
}

export async function generate(
  { upstream, ledger, settings }: { upstream: Upstream; ledger: Ledger; settings: { limits: Limits } },
  exchange: Exchange,
  { plan, contract, messages, attempt }: Generation,
): Promise<Generated> {
  const { cancel, requestId, traceparent, events } = exchange;
  const { body, raw } = outgoing(exchange.body as JsonObject, exchange.source, messages);
  const call = { body, raw, requestId, traceparent, cancel };
  const seconds = settings.limits.completion_seconds;
  const deadline = setTimeout(() => {
    const message = `The completion took longer than ${seconds} seconds (limits.completion_seconds).`;
    cancel.cancel(new CountersignError("deadline_exceeded", message));
  }, seconds * 1000);
  try {
    if (call.body.stream !== true) {
      const answer = await upstream.complete(plan, call);
      const text: Generated["text"] = (extras, completion) =>
        completion ? writeJson(extend(completion, extras)) : answerText(answer, extras);
      return { answer, text, attempt };
    }
    const source = await upstream.stream(plan, call);
    if (attempt) await ledger.commit({ entries: [], rows: [attempt.row({ reply: null, releases: false })] });
    const deferUntilText = contract !== undefined && refusesWhenHeld(contract, call.body);
    if (!deferUntilText) events.open();
    const { answer, tail } = await relay(source, {
      governed: contract !== undefined,
      write: events.write,
      deferUntilText,
    });
    return { answer, text: (extras, completion) => tail({ extras, completion }), attempt: undefined };
  } catch (error) {
    // Frees an upstream stream that nothing will read.
    cancel.cancel(error as Error);
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}
