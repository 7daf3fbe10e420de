// A support desk under the demo's rules: its tools, its people, and calls that wait for them.

import { DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { useGateway } from "./gateway.ts";

const bindings = { "*": { policy_key: "support" } };
const profiles = { support: { bindings }, patient: { bindings, wait_seconds: 60 } };

export const refund = (amount, order_id = "A-1001") => toolCall("issue_refund", { order_id, amount });

export async function useDesk() {
  const gateway = await useGateway({ rules: { bundle: DEMO_BUNDLE }, profiles });
  const keepPort = { port: Number(new URL(gateway.url).port) };
  let tenants = 0;

  /** In a tenant of its own, so that no test sees another's holds. */
  return async function openDesk() {
    const tenant = `desk-${++tenants}`;
    const newKey = (principal, roles, more) => gateway.admin.newKey({ tenant, principal, roles, ...more });
    const desk = {
      gateway,
      tenant,
      newKey,
      agent: await newKey("support-bot", ["agent"], { profile: "support" }),
      lead: await newKey("finance-lead", ["approver"], { groups: ["finance"] }),
      controller: await newKey("controller", ["approver"], { groups: ["finance"] }),
      restart: (whileDown) => gateway.restart(keepPort, whileDown),
      read: async (id) => (await desk.lead.get(`/v1/approvals/${id}`)).body,
      vote: (voter, { id, call_digest }, decision = "approve") =>
        voter.post(`/v1/approvals/${id}/votes`, { decision, call_digest }),

      /** Has the model make the calls together, and gives their holds in order. `said` is the user's text, or messages. */
      async hold(calls, said: string | object[] = "Please refund my order.", fields = {}) {
        gateway.model.reply(callsReply(...calls));
        const names = new Set(calls.map((call) => call.function.name));
        const tools = [...names].map((name) => ({
          type: "function",
          function: { name, parameters: { type: "object" } },
        }));
        const messages = typeof said === "string" ? [{ role: "user", content: said }] : said;
        const { status, text } = await desk.agent.chat({ tools, messages, ...fields });
        if (status !== 200) throw new Error(text);
        return (await desk.lead.get(`/v1/approvals?limit=${calls.length}`)).body.items.reverse();
      },
    };
    return desk;
  };
}
