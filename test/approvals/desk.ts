// What the approval tests share: a gateway with the `terms` rules, profiles, and short ways to hold and vote.

import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";

const ANY_TOOL = { "*": { policy_key: "desk" } };

export const PROFILES = {
  enforce: { bindings: ANY_TOOL },
  hold: { mode: "hold", bindings: ANY_TOOL },
  annotate: { mode: "annotate", bindings: ANY_TOOL },
  waits: { wait_seconds: 30, bindings: ANY_TOOL },
  brief: { wait_seconds: 0.2, bindings: ANY_TOOL },
};

export const TOOLS = ["read", "wipe", "pay", "wire", "trade", "gift"].map((name) => ({
  type: "function",
  function: { name, parameters: { type: "object", properties: { amount: { type: "number" } } } },
}));

export const adviceOf = (reply) => reply.body.memory_context.tool_advice;
export const callsOf = (reply) => reply.body.choices[0].message.tool_calls;

export const vote = (voter, hold, decision = "approve", fields = {}) =>
  voter.post(`/v1/approvals/${hold.hold_id ?? hold.id}/votes`, { decision, call_digest: hold.call_digest, ...fields });

export const redeem = (agent, hold, options) =>
  agent.post(`/v1/approvals/${hold.hold_id ?? hold.id}/redeem`, undefined, options);

export async function useDesk(settings = {}) {
  const folder = mkdtempSync(join(tmpdir(), "countersign-rules-"));
  const bundle = join(folder, "bundle.tar.gz");
  copyFileSync(fixtureBundle("terms"), bundle);
  afterAll(() => rmSync(folder, { recursive: true }));
  const gateway = await useGateway({ rules: { bundle, poll_seconds: 0 }, profiles: PROFILES, ...settings });
  let made = 0;

  const desk = {
    gateway,
    /** A new principal each time, so that no test joins another's holds. */
    agent: (profile = "enforce", fields = {}) =>
      gateway.admin.newKey({ principal: `agent-${++made}`, roles: ["agent"], profile, ...fields }),
    approver: (fields = {}) =>
      gateway.admin.newKey({ principal: `approver-${++made}`, roles: ["approver"], ...fields }),
    /** Each call is a tool's name or a whole call. */
    ask(agent, calls, fields = {}, options = undefined) {
      const whole = [calls].flat().map((call) => (typeof call === "string" ? toolCall(call, { amount: 5 }) : call));
      gateway.model.reply(callsReply(...whole));
      return agent.chat({ tools: TOOLS, ...fields }, options);
    },
    async hold(call = "pay", fields = {}, profile = "enforce") {
      const agent = await desk.agent(profile);
      const [hold] = adviceOf(await desk.ask(agent, call, fields)).held;
      return { agent, hold };
    },
    async approved(call = "pay", fields = {}) {
      const held = await desk.hold(call, fields);
      const approver = await desk.approver();
      await vote(approver, held.hold);
      return { ...held, approver };
    },
    read: async (hold) => (await gateway.admin.get(`/v1/approvals/${hold.hold_id ?? hold.id}`)).body,
    /** The agent's live holds, once it has `count` of them. */
    async pending(agent, count = 1) {
      for (;;) {
        const { items } = (await agent.get("/v1/approvals?status=pending")).body;
        if (items.length >= count) return items.reverse();
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
    },
    useRules(name) {
      copyFileSync(fixtureBundle(name), bundle);
      return gateway.admin.post("/v1/rules/reload");
    },
    async underRules(name, work) {
      await desk.useRules(name);
      try {
        return await work();
      } finally {
        await desk.useRules("terms");
      }
    },
  };
  return desk;
}
