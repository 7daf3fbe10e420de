// The calls of a request that need a hold, and what is kept to judge them again.

import { joinKey } from "../approvals/join.ts";
import type { Opening, Withheld } from "../approvals/open.ts";
import { onlyMembers } from "../json/members.ts";
import type { CallText } from "../receipts/digests.ts";
import type { Source } from "./exchange.ts";
import type { Judged } from "./judging.ts";
import { withoutCalls } from "./withhold.ts";

export function withheldOf({ asked, governance, situation, choices }: Judged): Withheld[] {
  const withheld: Withheld[] = [];
  for (const [choice, { calls }] of choices.entries()) {
    for (const [position, { proposal, judgement, fate: status }] of calls.entries()) {
      if (status === "leaves") continue;
      const joins = status === "pending" && governance.mode === "enforce";
      const join_key = joins ? joinKey(situation, asked.request.agent_id, judgement) : null;
      withheld.push({ proposal, judgement, choice, position, status, join_key });
    }
  }
  return withheld;
}

const callText = (call: CallText): CallText => ({ name: call.name, arguments: call.arguments });

export function openingOf(
  { text, members }: Source,
  { asked, governance, situation, choices }: Judged,
  waiting_until: Date | null,
): Opening {
  const { caller, request, conversation } = situation;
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
    waiting_until,
  };
}
