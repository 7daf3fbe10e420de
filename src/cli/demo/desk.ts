// The demo's support desk: its tools, its profile, and the script that stands in for a model.

import type { ChatCompletionFunctionTool } from "openai/resources/chat/completions";
import { DEMO_BUNDLE } from "../../policy/shipped.ts";
import type { Responder } from "../../testing/model.ts";
import { callReply } from "../../testing/script.ts";

function tool(name: string, properties: Record<string, { type: string }>): ChatCompletionFunctionTool {
  const parameters = { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
  return { type: "function", function: { name, parameters } };
}

export const TOOLS = [
  tool("get_order", { order_id: { type: "string" } }),
  tool("issue_refund", { order_id: { type: "string" }, amount: { type: "number" } }),
];

export const SETTINGS = {
  rules: { bundle: DEMO_BUNDLE },
  profiles: { support: { mode: "enforce", bindings: { "*": { policy_key: "support" } } } },
};

export const script: Responder = ({ body }) => {
  const said = String(body.messages?.at(-1)?.content);
  const order_id = /order ([\w-]+)/i.exec(said)?.[1];
  const amount = /refund (\d+(?:\.\d+)?)/i.exec(said)?.[1];
  if (order_id === undefined)
    return 'This model is a script. Try "Where is order A-17?" or "Refund 250 on order A-17".';
  return amount
    ? callReply("issue_refund", { order_id, amount: Number(amount) })
    : callReply("get_order", { order_id });
};
