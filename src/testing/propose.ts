// Has the scripted model propose one call, and reports what became of it.

import { isObject, type JsonObject } from "../base/json/value.ts";
import type { Reason, Verdict } from "../base/verdict.ts";
import {
  type ModelProtocolName,
  type PlainConversation,
  PROTOCOL_PATHS,
  requestFor,
} from "./arbitraries/conversations.ts";
import { type FunctionTool, toolNamed } from "./arbitraries/tools.ts";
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

const OPTIONS = ["protocol", "system", "turns", "tools", "fields"];
/** So that a drawn conversation can be given whole. */
const OF_SAMPLES = ["planted", "call", "calls"];

/** A mistaken call would be withheld, and a test that expects it to be withheld would pass. */
function refuseMistakes(call: PlainCall, options: ProposeOptions): void {
  if (typeof call?.name !== "string" || !isObject(call.arguments)) {
    throw new TypeError("A call is {name, arguments}, and its arguments are an object.");
  }
  const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key) && !OF_SAMPLES.includes(key));
  if (unknown) throw new TypeError(`propose has no option ${unknown}. It has ${OPTIONS.join(", ")}.`);
  if (options.protocol !== undefined && !Object.hasOwn(PROTOCOL_PATHS, options.protocol)) {
    throw new TypeError(`The protocol must be one of ${Object.keys(PROTOCOL_PATHS).join(", ")}.`);
  }
  if (options.turns?.some((turn) => typeof (turn.role === "tool" ? turn.result : turn.text) !== "string")) {
    throw new TypeError('A turn is {role, text}, or {role: "tool", name, arguments, result}.');
  }
}

/** One at a time, since the model has one script. */
export async function propose(
  { model, agent, tools: policyTools }: { model: ScriptedModel; agent: Client; tools: FunctionTool[] | undefined },
  call: PlainCall,
  options: ProposeOptions = {},
): Promise<ProposalResult> {
  refuseMistakes(call, options);
  const { protocol = "chat", fields, system, turns, tools } = options;
  if (policyTools && !tools) toolNamed(policyTools, call.name);
  const plain = conversationFor(call.name);
  const conversation = { system, turns: turns ?? plain.turns, tools: tools ?? policyTools ?? plain.tools };
  const body = { ...requestFor(protocol, conversation), ...fields };
  const { respond } = model;
  // Not queued, or a request that is refused would leave its reply for the next one.
  let proposed = false;
  model.respond = () => {
    proposed = true;
    return callReply(call.name, call.arguments);
  };
  const answer = await agent.post(PROTOCOL_PATHS[protocol], body).finally(() => {
    model.respond = respond;
  });
  if (answer.status === 200 && !proposed) {
    throw new Error("The model gave a queued reply in place of the call. Empty its queue with model.reset().");
  }
  const { values, advice } = received(answer);
  const [judged] = advice?.calls ?? [];
  if (!judged) {
    const cause = answer.status === 200 ? "Give startGateway a policy or a profile." : answer.text;
    throw new Error(`The call was not judged, and the gateway answered ${answer.status}. ${cause}`);
  }
  const { verdict, reasons, receipt_id, hold_id } = judged;
  return { verdict, reasons, delivered: hasCall(values), receipt_id, hold_id };
}
