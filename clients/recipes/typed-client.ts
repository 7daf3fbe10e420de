// The main calls, typed by the file that openapi-typescript writes from /openapi.json.

import createClient from "openapi-fetch";
import type { paths } from "./countersign.js";

const clientOf = (key = "") =>
  createClient<paths>({ baseUrl: process.env.COUNTERSIGN_URL, headers: { authorization: `Bearer ${key}` } });

async function must<T>(sent: Promise<{ data?: T; error?: unknown }>): Promise<T> {
  const { data, error } = await sent;
  if (data === undefined) throw new Error(JSON.stringify(error));
  return data;
}

const admin = clientOf(process.env.COUNTERSIGN_KEY);
const newKey = async (principal: string, role: "agent" | "approver", profile?: string) =>
  clientOf((await must(admin.POST("/v1/keys", { body: { principal, roles: [role], profile } }))).key);
const agent = await newKey("support-bot", "agent", "support");
const approver = await newKey("finance-lead", "approver");

const model = "scripted";
const messages = [{ role: "user", content: "Refund my order" }];
const tools = [{ type: "function", function: { name: "refund", parameters: { type: "object" } } }];
const held = await must(agent.POST("/v1/chat/completions", { body: { model, messages, tools, temperature: 0 } }));
const advice = held.memory_context.tool_advice;
if (!advice || held.choices[0].message.tool_calls) throw new Error("The call was not withheld");

const { hold_id: id, call_digest } = advice.held[0];
const params = { path: { id } };
await must(approver.GET("/v1/approvals", { params: { query: { status: "pending" } } }));
await must(approver.POST("/v1/approvals/{id}/votes", { params, body: { decision: "approve", call_digest } }));
await must(agent.POST("/v1/approvals/{id}/redeem", { params }));
const receipt = await must(admin.GET("/v1/receipts/{id}", { params }));

const tool_calls = [{ id: "call_1", type: "function", function: { name: "refund", arguments: "{}" } }];
const assessed = await must(agent.POST("/v1/tool-calls/assess", { body: { tools, tool_calls } }));

const chat = await must(agent.POST("/v1/chat/completions", { body: { model, messages, features: { memory: false } } }));
const response = await must(agent.POST("/v1/responses", { body: { model, input: "Hello" } }));
const message = await must(agent.POST("/v1/messages", { body: { model, messages, max_tokens: 100 } }));
const texts: (string | null | undefined)[] = [
  chat.choices[0].message.content,
  response.output.at(-1)?.content?.[0].text,
  message.content[0].text,
];

await must(agent.POST("/v1/memories", { body: { user_id: "user-1", content: "Lives in Lyon" } }));
const { results } = await must(agent.POST("/v1/search", { body: { user_id: "user-1", query: "Lyon" } }));
const policy = await must(
  admin.POST("/v1/learning/policies/{policy_key}/setup", {
    params: { path: { policy_key: "billing" } },
    body: { configuration: { actions: { refund: { target: "*" } } } },
  }),
);
const { error } = await admin.GET("/v1/receipts/{id}", { params: { path: { id: "rcpt_0" } } });

export function mistakesDoNotCompile(): void {
  // @ts-expect-error: a chat request has a model
  agent.POST("/v1/chat/completions", { body: { messages } });
  // @ts-expect-error: a vote is one of a few words
  approver.POST("/v1/approvals/{id}/votes", { params, body: { decision: "yes", call_digest } });
  // @ts-expect-error: content is text
  chat.choices[0].message.content?.toFixed();
}

console.log(
  JSON.stringify({
    verdicts: [advice.calls[0].verdict, receipt.verdict, assessed.calls[0].verdict],
    released: receipt.outcome === "released" && receipt.tool,
    texts,
    found: results[0].content,
    revision: policy.revision,
    refusal: error?.error.code,
  }),
);
