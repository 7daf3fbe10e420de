// What the demo shows. Every line that it prints comes from a reply of the real gateway.

import { styleText } from "node:util";
import { createLocalJWKSet, type JSONWebKeySet, jwtVerify } from "jose";
import { OpenAI } from "openai";
import type { ChatCompletionFunctionTool } from "openai/resources/chat/completions";
import { verifyGrant } from "../../approvals/grant.ts";
import type { Advice } from "../../pipeline/advice.ts";
import { DEMO_BUNDLE } from "../../policy/shipped.ts";
import type { Answered, Client } from "../../testing/client.ts";
import type { Gateway } from "../../testing/gateway.ts";
import type { Responder } from "../../testing/model.ts";
import { callReply } from "../../testing/script.ts";

export function tool(name: string, properties: Record<string, { type: string }>): ChatCompletionFunctionTool {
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

export interface DemoClients {
  agent: Client;
  /** By principal. */
  approvers: Record<string, Client>;
}

type Held = Advice["held"][number];

const COLOURS = { ACT: "green", ASK: "yellow", BLOCK: "red" } as const;

export const heading = (text: string): void => console.log(`\n${styleText("bold", text, { stream: process.stdout })}`);
export const line = (label: string, text: string): void => console.log(`  ${label.padEnd(13)} ${text}`);

export async function bodyOf(request: Promise<Answered>): Promise<Answered["body"]> {
  const { status, body, text } = await request;
  if (status !== 200) throw new Error(`The gateway answered ${status}: ${text}`);
  return body;
}

export async function newClients({ admin }: Gateway): Promise<DemoClients> {
  const approvers: DemoClients["approvers"] = {};
  for (const principal of ["finance-lead", "controller"]) {
    approvers[principal] = await admin.newKey({ principal, roles: ["approver", "auditor"], groups: ["finance"] });
  }
  return { agent: await admin.newKey({ principal: "support-bot", roles: ["agent"], profile: "support" }), approvers };
}

export async function ask(agent: Client, content: string): Promise<{ advice: Advice; delivered: number }> {
  const openai = new OpenAI(agent.connection);
  const completion = await openai.chat.completions.create({
    model: "scripted",
    messages: [{ role: "user", content }],
    tools: TOOLS,
  });
  const { memory_context } = completion as unknown as { memory_context: { tool_advice: Advice } };
  return { advice: memory_context.tool_advice, delivered: completion.choices[0]?.message.tool_calls?.length ?? 0 };
}

async function showCall({ admin }: Gateway, agent: Client, content: string): Promise<Advice> {
  const { advice, delivered } = await ask(agent, content);
  line("user", content);
  for (const { receipt_id, verdict, reasons } of advice.calls) {
    const { tool, arguments: args } = await bodyOf(admin.get(`/v1/receipts/${receipt_id}`));
    line("model", `${tool} ${args}`);
    line("verdict", `${styleText(COLOURS[verdict], verdict, { stream: process.stdout })}: ${reasons[0]?.message}`);
  }
  line("application", delivered > 0 ? "gets the call" : `gets no call; its hold is ${advice.held[0]?.status}`);
  return advice;
}

async function showReceipt({ admin }: Gateway, jwks: JSONWebKeySet, id: string): Promise<void> {
  const { jws } = await bodyOf(admin.get(`/v1/receipts/${id}`));
  const { payload } = await jwtVerify(jws, createLocalJWKSet(jwks));
  line("receipt", String(payload.jti));
  line("signature", "verified with jose against /.well-known/jwks.json");
  line("says", `${payload.verdict}, as entry ${payload.seq} of a hash chain`);
  line("call", String(payload.salted_call_digest));
  line("rules", String(payload.bundle_digest));
}

async function showApproval(
  { agent, approvers }: DemoClients,
  jwks: JSONWebKeySet,
  { hold_id, call_digest }: Held,
): Promise<void> {
  const path = `/v1/approvals/${hold_id}`;
  for (const [principal, approver] of Object.entries(approvers)) {
    const { status } = await bodyOf(approver.post(`${path}/votes`, { decision: "approve", call_digest }));
    line(principal, `approves; the hold is ${status}`);
  }
  const { message, grant } = await bodyOf(agent.post(`${path}/redeem`));
  const call = message.tool_calls[0].function;
  line("application", `redeems it and gets ${call.name} ${call.arguments}`);
  const used = new Set<string>();
  const consume = (id: string): boolean => used.size < used.add(id).size;
  const claims = await verifyGrant(grant, { jwks, tenant: "default", call, consume });
  line("tool server", `verifies the grant: approved by ${claims.approvers.join(" and ")}`);
  line("application", `redeems it again and gets ${(await agent.post(`${path}/redeem`)).status}`);
}

export async function tour(gateway: Gateway, clients: DemoClients): Promise<void> {
  const jwks = await bodyOf(gateway.admin.get("/.well-known/jwks.json"));
  heading("1. A safe call goes through");
  await showCall(gateway, clients.agent, "Where is order A-17?");
  heading("2. A risky call is held");
  const risky = await showCall(gateway, clients.agent, "Refund 250 on order A-17");
  heading("3. A forbidden call is blocked");
  const forbidden = await showCall(gateway, clients.agent, "Refund 9000 on order A-17");
  heading("4. Each has a signed receipt");
  for (const { receipt_id } of forbidden.calls) await showReceipt(gateway, jwks, receipt_id);
  heading("5. Two people approve the held call, and it is released once");
  for (const held of risky.held) await showApproval(clients, jwks, held);
}
