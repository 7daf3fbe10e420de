// The example that most gateway tests share: two tools, a binding, and a policy record that allows the bound call.

import { expect } from "vitest";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { fixtureBundle } from "./bundles.ts";

export const tool = (name, parameters = undefined) => ({ type: "function", function: { name, parameters } });

export const INSPECT = tool("inspect_service", {
  type: "object",
  properties: { service: { type: "string" }, operation: { type: "string" } },
  required: ["service", "operation"],
});
export const TOOLS = [INSPECT, tool("list_services")];

export const BINDING = {
  policy_key: "sandbox.inspect",
  action_key: "logs",
  context: { issue: "slow" },
  target_argument: "service",
  fixed_arguments: { operation: "read_logs" },
};

export const GOOD = '{"service":"api","operation":"read_logs"}';
export const inspect = (args = GOOD, fields = {}) => toolCall("inspect_service", args, fields);

/** An action that is ACT with no evidence. */
export const TRUSTED = {
  target: "api",
  risk_tier: "low",
  autonomy_allowed: true,
  minimum_evaluated: 0,
  minimum_success_lower_bound: 0,
};

export const SERVICE_RULES = { rules: { bundle: fixtureBundle("services") } };

/** The fields of a governed request. `binding` changes the binding, and the rest are fields of the request. */
export function governed({ mode, binding, ...fields } = {}) {
  const tool_advice = { mode, bindings: { inspect_service: { ...BINDING, ...binding } } };
  return { tools: TOOLS, tool_advice, features: { learning: false }, ...fields };
}

export async function setUpPolicy(admin, { policy_key = BINDING.policy_key, action = TRUSTED, ...fields } = {}) {
  const body = { configuration: { actions: { logs: action } }, ...fields };
  const made = await admin.post(`/v1/learning/policies/${policy_key}/setup`, body);
  expect(made.status, made.text).toBe(201);
  return made.body;
}

/** Has the model give `reply` to a governed request, and picks out the first choice and call. */
export async function propose({ model, agent }, reply = callsReply(inspect()), options = {}, sending = undefined) {
  model.reply(reply);
  const answered = await agent.chat(governed(options), sending);
  expect(answered.status, answered.text).toBe(200);
  const advice = answered.body.memory_context.tool_advice;
  const [call] = advice.calls;
  const [choice] = answered.body.choices;
  const codes = call?.reasons.map(({ code }) => code);
  return { ...answered, advice, call, codes, choice, message: choice.message, report: advice.choices[0] };
}

export const faultsOf = ({ details }) => details.map(({ pointer, message }) => `${pointer}: ${message}`);
