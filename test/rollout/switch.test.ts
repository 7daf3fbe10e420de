// What a key's earlier requests leave behind must not get round the profile that it has now.

import { expect, onTestFinished, test } from "vitest";
import { callReply, toolCall } from "../../src/testing/index.ts";
import { call, connect, openSession, PATIENT, useHttpServer, vote } from "../mcp/support.ts";
import { useGateway } from "../support/gateway.ts";
import { agentOf, DRIVERS, functionTool } from "./support.ts";

let onServerRequest = () => {};
const server = await useHttpServer(() => onServerRequest());
const gateway = await useGateway({ mcp_servers: { http: server.settings }, profiles: { team: {} } });
const { admin, model, settings } = gateway;
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });
const agent = await agentOf(gateway, "team", "team");
const defaults = settings.profiles.team;

/** As a reload does. */
function use(mode, verdict, more = {}) {
  settings.profiles = { team: { ...defaults, mode, bindings: { "*": { verdict } }, ...more } };
}

const keyed = (key) => ({ headers: { "idempotency-key": key } });
const senderOf = (driver) => (key) => {
  const body = driver.request({ turns: [{ role: "user", text: key }], tools: [{ name: "wipe" }], stream: false });
  return agent.post(`/v1${driver.protocol.path}`, body, keyed(key));
};
const assessed = { tools: [functionTool("wipe")], tool_calls: [toolCall("wipe")] };

test.each(["observe", "annotate"])("a call that %s let through is not replayed under enforce", async (mode) => {
  const senders = DRIVERS.map(([, driver]) => senderOf(driver));
  for (const send of [...senders, (key) => agent.post("/v1/tool-calls/assess", assessed, keyed(key))]) {
    use(mode, "block");
    model.reset();
    model.reply(callReply("wipe"));
    const first = await send(mode);
    expect([first.status, (await send(mode)).text]).toEqual([200, first.text]);
    use("enforce", "block");
    expect((await send(mode)).body.error.message).toContain("has changed its mode");
  }
});

test("a reply with no call is still replayed", async () => {
  const send = senderOf(DRIVERS[0][1]);
  use("observe", "block");
  const { text } = await send("words");
  use("enforce", "block");
  expect(await send("words")).toMatchObject({ status: 200, text });
});

test("a retry of a held call is told why it cannot go on under observe", async () => {
  const send = senderOf(DRIVERS[0][1]);
  use("enforce", "ask");
  model.reply(callReply("wipe"));
  await send("held");
  use("observe", "ask");
  expect((await send("held")).body.error.code).toBe("idempotency_spent");
});

test("a hold that the agent's own advice opened under observe is released by the profile", async () => {
  use("observe", "block");
  const tool_advice = { bindings: { wipe: { policy_key: "own", action_key: "wipe" } } };
  const { body, text } = await agent.post("/v1/tool-calls/assess", { ...assessed, tool_advice });
  expect(body.held, text).toMatchObject([{ status: "pending" }]);
  const [{ hold_id }] = body.held;
  await vote(approver, hold_id);
  use("enforce", "block");
  expect((await agent.post(`/v1/approvals/${hold_id}/redeem`, {})).status).toBe(409);
  expect((await agent.get(`/v1/approvals/${hold_id}`)).body.status).toBe("blocked");
});

test("a waiting MCP call does not reach a server that its profile has lost", async () => {
  use("enforce", "ask", { mcp_servers: ["http"], wait_seconds: 60 });
  const waiting = call(await connect(gateway, agent, "http"), "write", "lost").catch((error) => error);
  const pending = async () => (await approver.get("/v1/approvals?status=pending&tool=mcp__http__write")).body.items;
  await expect.poll(pending, PATIENT).toHaveLength(1);
  use("enforce", "ask");
  await vote(approver, (await pending())[0].id);
  expect((await waiting).message).toMatch(/mcp_servers.*did not run/);
  expect(server.callsWith("lost")).toEqual([]);
});

test("an MCP call that could not be judged is forwarded only if its profile still observes", async () => {
  const { limits } = settings;
  onTestFinished(() => {
    settings.limits = limits;
    onServerRequest = () => {};
  });
  // The database refuses to read the session's history with this limit.
  settings.limits = { ...limits, history_bytes: Number.NaN };
  // With an effect bound, the history is read under enforce too.
  const more = { mcp_servers: ["http"], bindings: { "*": { effect: "write" } } };
  const callThen = async (mode) => {
    onServerRequest = () => {};
    use("observe", "block", more);
    const session = await openSession(agent, "http");
    // A session's first call lists the server's tools before it is judged.
    onServerRequest = () => use(mode, "block", more);
    return (await session.call("write", mode)).body;
  };
  await callThen("observe");
  expect(server.callsWith("observe")).toHaveLength(1);
  expect((await callThen("enforce")).error.message).toMatch(/not judged.*did not run/);
  expect(server.callsWith("enforce")).toEqual([]);
});
