// The calls of a request that need a hold, what ties them to their conversation, and what is kept to judge them again.

import { ConversationKeys } from "../approvals/matching.ts";
import type { NewHolds, Withheld } from "../approvals/open.ts";
import type { Waiter } from "../approvals/waiters.ts";
import type { CallText } from "../base/calls.ts";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";
import { keepMembers } from "../base/json/spans.ts";
import type { BodySource, CallRequest } from "../base/protocol.ts";
import type { Caller } from "../identity/caller.ts";
import { hasDisposition, type Judged } from "./judging.ts";
import { coversOf } from "./reuse.ts";
import { endUserNames } from "./session.ts";

export function conversationKeys(
  { tenant, principal }: Pick<Caller, "tenant" | "principal">,
  collection_id: string,
  { identifiers, conversation, metadata }: CallRequest,
): ConversationKeys | undefined {
  // Applications often name their customer in the metadata.
  return ConversationKeys.of({ scope: { tenant, principal, collection_id, metadata }, identifiers, conversation });
}

/** A caller that sends `tool_advice` handles its holds itself, so each of its calls gets a new one. */
function keysOf({ request, governance, evaluation }: Judged): ConversationKeys | undefined {
  if (governance.source !== "profile") return undefined;
  return conversationKeys(evaluation.caller, evaluation.request.collection_id, request);
}

/**
 * Memories are left out of a call's context, since a request teaches the memory that its own retry reads. They belong
 * to the same end user, and what the rules make of them shows in the reasons and terms.
 */
export function withheldOf(judged: Judged, { keys, together }: NewHolds): Withheld[] {
  const { evaluation, groups, reuse } = judged;
  const { caller, request } = evaluation;
  return groups.flatMap(({ calls }, choice) => {
    const digests = calls.map(({ judgement }) => judgement.call_digest);
    const shared = keys && digestOf(canonicalJson([caller.profile, caller.groups, request.model, digests]));
    const covers =
      reuse &&
      coversOf(
        reuse,
        calls.map(({ judgement }) => judgement),
        together,
      );
    return calls.flatMap(({ proposal, judgement, disposition: status }, position) => {
      if (status === "leaves") return [];
      const key = status === "pending" ? keys?.joinKey(judgement.call_digest) : undefined;
      const context = (): string => digestOf(canonicalJson([shared, position, proposal.tool?.schema ?? null]));
      const join = keys && key ? { key, basis: { length: keys.length, context: context() } } : undefined;
      return { proposal, judgement, choice, position, status, join, ...covers?.[position] };
    });
  });
}

const callText = (call: CallText): CallText => ({ name: call.name, arguments: call.arguments });

export function newHoldsOf(source: BodySource, judged: Judged, waiter?: Waiter): NewHolds {
  const { protocol, memories, governance, evaluation, groups } = judged;
  const { caller, request, conversation } = evaluation;
  return {
    protocol: protocol.name,
    snapshot: {
      caller,
      request,
      bindings: governance.source === "request" ? governance.bindings : null,
      memories,
      calls: groups.map(({ calls }) => (calls.length > 1 ? calls.map(({ proposal }) => callText(proposal.call)) : [])),
      replies: groups.map(({ reasoning }) => reasoning),
    },
    conversation: keepMembers(source, (key) => protocol.conversationFields.includes(key)).toString(),
    last_user_message: conversation.lastUserMessage(),
    end_user_names: endUserNames(judged.request),
    together: governance.mode === "enforce",
    keys: hasDisposition(judged, "pending") ? keysOf(judged) : undefined,
    waiter,
  };
}
