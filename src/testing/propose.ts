// Has the scripted model propose one call, and reports what became of it.

import type { JsonObject } from "../base/json/value.ts";
import type { Reason, Verdict } from "../base/verdict.ts";
import {
  type ModelProtocolName,
  type PlainConversation,
  PROTOCOL_PATHS,
  requestFor,
} from "./arbitraries/conversations.ts";
import type { Client } from "./client.ts";
import type { ScriptedModel } from "./model.ts";
import { hasCall, received } from "./received.ts";
import { callReply } from "./script.ts";

export interface PlainCall {
  name: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into it freely
  arguments: Record<string, any>;
}

/** By default one user message, with the policy's tools. */
export interface ProposeOptions extends Partial<PlainConversation> {
  /** Default: chat completions. */
  protocol?: ModelProtocolName;
  /** More fields of the request, such as `user_id`, `metadata` or `stream`. */
  fields?: JsonObject;
}

export interface ProposalResult {
  verdict: Verdict;
  reasons: Reason[];
  /** Whether the reply that the application got has the call. */
  delivered: boolean;
  receipt_id: string;
  hold_id: string | null;
}

/** One user message, and one tool that takes any object. */
export function conversationFor(name: string): PlainConversation {
  return {
    turns: [{ role: "user", text: "Please see to it." }],
    tools: [{ type: "function", function: { name, parameters: { type: "object" } } }],
  };
}

/** One at a time, since the model has one script. */
export async function propose(
  { model, agent }: { model: ScriptedModel; agent: Client },
  call: PlainCall,
  { protocol = "chat", fields, system, turns, tools }: ProposeOptions,
): Promise<ProposalResult> {
  const plain = conversationFor(call.name);
  const conversation = { system, turns: turns ?? plain.turns, tools: tools ?? plain.tools };
  const body = { ...requestFor(protocol, conversation), ...fields };
  const { respond } = model;
  // Not queued, or a request that is refused would leave its reply for the next one.
  model.respond = () => callReply(call.name, call.arguments);
  const answer = await agent.post(PROTOCOL_PATHS[protocol], body).finally(() => {
    model.respond = respond;
  });
  const { values, advice } = received(answer);
  const [judged] = advice?.calls ?? [];
  if (!judged) {
    const cause = answer.status === 200 ? "Give startGateway a policy or a profile." : answer.text;
    throw new Error(`The call was not judged, and the gateway answered ${answer.status}. ${cause}`);
  }
  const { verdict, reasons, receipt_id, hold_id } = judged;
  return { verdict, reasons, delivered: hasCall(values), receipt_id, hold_id };
}
