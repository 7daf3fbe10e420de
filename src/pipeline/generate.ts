// The upstream's stage: the request goes out without the gateway's fields, and a whole answer comes back.

import { CountersignError } from "../base/errors.ts";
import { onlyMembers, withFields } from "../base/json/members.ts";
import { extend, type JsonObject, writeJson } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Contract } from "../contract/contracts.ts";
import { ChatOptions } from "../contract/options.ts";
import { refusesWhenHeld } from "../protocols/chat/withhold.ts";
import type { Ledger } from "../receipts/ledger.ts";
import { type Answer, answerText } from "../upstream/answer.ts";
import type { Plan } from "../upstream/plan.ts";
import { relay } from "../upstream/relay.ts";
import type { Upstream } from "../upstream/upstream.ts";
import type { RequestContext, Source } from "./context.ts";
import type { Attempt } from "./idempotency.ts";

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

/** The caller's body less the gateway's fields, with `replaced` in the place of its own. */
function outgoingText({ text, members }: Source, replaced: JsonObject): string {
  const passes = (field: string): boolean => !OPTIONS.has(field) && !Object.hasOwn(replaced, field);
  return members.every(([field]) => passes(field)) ? text : withFields(onlyMembers(text, members, passes), replaced);
}

export async function generate(
  { upstream, ledger, settings }: { upstream: Upstream; ledger: Ledger; settings: { limits: Limits } },
  context: RequestContext,
  { plan, contract, messages, attempt }: Generation,
): Promise<Generated> {
  const { cancel, requestId, traceparent, events } = context;
  const body = context.body as JsonObject;
  const textFor = (model: string): string =>
    outgoingText(context.source, { ...(model !== plan.requested && { model }), ...(messages && { messages }) });
  const passed = (): JsonObject => Object.fromEntries(Object.entries(body).filter(([field]) => !OPTIONS.has(field)));
  const call = { body: passed, textFor, requestId, traceparent, cancel };
  const seconds = settings.limits.completion_seconds;
  const deadline = setTimeout(() => {
    const message = `The completion took longer than ${seconds} seconds (limits.completion_seconds).`;
    cancel.cancel(new CountersignError("deadline_exceeded", message));
  }, seconds * 1000);
  try {
    if (body.stream !== true) {
      const answer = await upstream.complete(plan, call);
      const text: Generated["text"] = (extras, completion) =>
        completion ? writeJson(extend(completion, extras)) : answerText(answer, extras);
      return { answer, text, attempt };
    }
    const source = await upstream.stream(plan, call);
    if (attempt) await ledger.commit({ entries: [], rows: [attempt.row({ reply: null, releases: false })] });
    const deferUntilText = contract !== undefined && refusesWhenHeld(contract, body);
    if (!deferUntilText) events.open();
    const { answer, tail } = await relay(source, {
      governed: contract !== undefined,
      write: events.write,
      beforeCalls: context.confirmKey,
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
