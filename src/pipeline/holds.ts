// The calls of a request that need a hold, what ties them to their conversation, and what is kept to judge them again.

import { ConversationKeys } from "../approvals/matching.ts";
import type { NewHolds, Withheld } from "../approvals/open.ts";
import type { Waiter } from "../approvals/waiters.ts";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";
import { onlyMembers } from "../base/json/members.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Disposition } from "../judge/disposition.ts";
import { withoutCalls } from "../protocols/chat/withhold.ts";
import type { CallText } from "../receipts/digests.ts";
import type { Source } from "./context.ts";
import type { Judged } from "./judging.ts";

/** The fields by which a request can say whose conversation it is. */
const IDENTIFIERS = ["user_id", "user", "safety_identifier", "prompt_cache_key", "session_id", "agent_id", "run_id"];

/** A caller that sends `tool_advice` handles its holds itself, so each of its calls gets a new one. */
function keysOf({ asked: { request }, governance, evaluation }: Judged): ConversationKeys | undefined {
  if (governance.source !== "profile") return undefined;
  const { tenant, principal } = evaluation.caller;
  const { collection_id, metadata } = evaluation.request;
  return ConversationKeys.of({
    // Applications often name their customer in the metadata.
    scope: { tenant, principal, collection_id, metadata },
    identifiers: Object.fromEntries(IDENTIFIERS.map((name) => [name, (request as JsonObject)[name]])),
    conversation: request.messages ?? [],
  });
}

/**
 * Memories are left out of a call's context, since a request teaches the memory that its own retry reads. They belong
 * to the same end user, and what the rules make of them shows in the reasons and terms.
 */
export function withheldOf({ evaluation: { caller, request }, choices }: Judged, { keys }: NewHolds): Withheld[] {
  return choices.flatMap(({ calls }, choice) => {
    const digests = calls.map(({ judgement }) => judgement.call_digest);
    const shared = keys && digestOf(canonicalJson([caller.profile, caller.groups, request.model, digests]));
    return calls.flatMap(({ proposal, judgement, disposition: status }, position) => {
      if (status === "leaves") return [];
      const key = status === "pending" ? keys?.joinKey(judgement.call_digest) : undefined;
      const context = (): string => digestOf(canonicalJson([shared, position, proposal.tool?.schema ?? null]));
      const join = keys && key ? { key, basis: { length: keys.length, context: context() } } : undefined;
      return { proposal, judgement, choice, position, status, join };
    });
  });
}

export const hasFate = ({ choices }: Judged, wanted: Disposition): boolean =>
  choices.some(({ calls }) => calls.some(({ disposition }) => disposition === wanted));

const callText = (call: CallText): CallText => ({ name: call.name, arguments: call.arguments });

export function openingOf({ text, members }: Source, judged: Judged, waiter?: Waiter): NewHolds {
  const { asked, governance, evaluation, choices } = judged;
  const { caller, request, conversation } = evaluation;
  return {
    case: {
      caller,
      request,
      bindings: governance.source === "request" ? governance.bindings : null,
      memories: asked.memories,
      calls: choices.map(({ calls }) => (calls.length > 1 ? calls.map(({ proposal }) => callText(proposal.call)) : [])),
      replies: choices.map(({ message }) => withoutCalls(message)),
    },
    conversation: asked.request.messages ? onlyMembers(text, members, (key) => key === "messages") : '{"messages":[]}',
    last_user_message: conversation.lastUserMessage(),
    together: governance.mode === "enforce",
    keys: hasFate(judged, "pending") ? keysOf(judged) : undefined,
    waiter,
  };
}
