import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";
import { call, connect, ERAS, noteOf, textOf, useHttpServer } from "./support.ts";

const server = await useHttpServer();
const gateway = await useGateway({
  rules: { bundle: fixtureBundle("votes") },
  mcp_servers: { http: server.settings },
  profiles: { dev: { mcp_servers: ["http"], bindings: { "*": { policy_key: "dev" } } } },
});
const { admin } = gateway;
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });

async function approve(held, fields) {
  const path = `/v1/approvals/${noteOf(held).hold_id}`;
  const { call_digest } = (await approver.get(path)).body;
  return approver.post(`${path}/votes`, { decision: "approve", call_digest, ...fields });
}

describe.each(ERAS)("in the %s revisions", (era) => {
  async function open(options) {
    const agent = await admin.newKey({ principal: randomUUID(), roles: ["agent"], profile: "dev" });
    return connect(gateway, agent, "http", { era, ...options });
  }

  test("the server gets only the edit, also when it asks the user something, and the model is told", async () => {
    const client = await open({ capabilities: { elicitation: {} } });
    client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { sure: true } }));
    const [proposed, edited] = [randomUUID(), { text: randomUUID(), region: "eu" }];
    await approve(await call(client, "ask", proposed), { arguments: JSON.stringify(edited) });
    const { content } = await call(client, "ask", proposed);
    expect(content.at(-1).text).toContain(`It ran with these arguments: ${JSON.stringify(edited)}`);
    expect(server.callsWith(proposed)).toEqual([]);
    expect(server.callsWith(edited.text)).toHaveLength(era === "stateless" ? 2 : 1);
  });

  test("an approval is reused only in a session that the client named", async () => {
    expect((await approve(await call(await open(), "write", "one"), { reuse: true })).status).toBe(403);
    const client = await open({ headers: { "x-session-id": "s" } });
    await approve(await call(client, "write", "one"), { reuse: true });
    expect(textOf(await call(client, "write", "two"))).toBe("two");
    expect((await call(client, "drop", "two")).isError).toBe(true);
  });
});
