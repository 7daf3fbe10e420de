import { expect, test } from "vitest";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { call, connect, ERAS, noteOf, useHttpServer } from "../mcp/support.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";

const server = await useHttpServer();
const gateway = await useGateway({
  rules: { bundle: fixtureBundle("budgets") },
  mcp_servers: { http: server.settings },
  profiles: { dev: { mcp_servers: ["http"], bindings: { "*": { policy_key: "dev" } } } },
  limits: { judge_ms: 5000 },
});
const agent = await gateway.admin.newKey({ principal: "bot", roles: ["agent"], profile: "dev" });
const used = async (key) => (await gateway.admin.get(`/v1/budgets?key=${key}`)).body.items[0]?.used;

const schema = { type: "object" };
const messages = [{ role: "user", content: "Write it." }];
const BODIES = {
  "chat/completions": { messages, tools: [{ type: "function", function: { name: "write", parameters: schema } }] },
  responses: { input: messages, tools: [{ type: "function", name: "write", parameters: schema }] },
  messages: { messages, max_tokens: 100, tools: [{ name: "write", input_schema: schema }] },
};

test.each(Object.entries(BODIES))("%s, streamed or not, shares one rate limit", async (path, body) => {
  const text = path.replace("/", "-");
  const held = [];
  for (const stream of [false, true, false, true]) {
    gateway.model.reply(callsReply(toolCall("write", { text })));
    const reply = await agent.post(`/v1/${path}`, { model: "scripted", stream, ...body });
    expect(reply.status, reply.text).toBe(200);
    held.push(reply.text.includes("over_budget"));
  }
  expect(held).toEqual([false, false, true, true]);
  expect(await used(text)).toBe("2");
});

test.each(ERAS)("an MCP server of the %s revisions gets no call past the limit", async (era) => {
  const client = await connect(gateway, agent, "http", { era, capabilities: { elicitation: {} } });
  const results = await Promise.all([1, 2, 3, 4].map(() => call(client, "write", era)));
  expect(results.map((result) => noteOf(result).verdict).sort()).toEqual(["ACT", "ACT", "ASK", "ASK"]);
  expect(server.callsWith(era)).toHaveLength(2);

  // A call that goes on after a question to the user is still one call.
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { sure: true } }));
  await call(client, "ask", `${era}-asks`);
  expect(await used(`${era}-asks`)).toBe("1");
});
