import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import {
  call,
  connect,
  ERAS,
  noteOf,
  openSession,
  PATIENT,
  resultsOf,
  rpc,
  statelessCall,
  textOf,
  useHttpServer,
  useStdioServer,
  vote,
} from "./support.ts";

const servers = { stdio: useStdioServer(), http: await useHttpServer() };
const mcp_servers = Object.keys(servers);
const bindings = {
  "*": { verdict: "act" },
  "mcp__*__write": { verdict: "ask" },
  "mcp__*__ask": { verdict: "ask" },
  "mcp__*__report": { verdict: "ask" },
  "mcp__*__drop": { verdict: "block" },
  "mcp__*__prompts/get": { verdict: "block" },
};
const gateway = await useGateway({
  mcp_servers: { stdio: servers.stdio.settings, http: servers.http.settings },
  profiles: {
    dev: { mcp_servers, bindings },
    patient: { mcp_servers, bindings, wait_seconds: 60 },
    free: { mcp_servers, bindings: { "*": { verdict: "act" } } },
  },
});
const { admin } = gateway;
const newAgent = (profile, principal = randomUUID()) => admin.newKey({ principal, roles: ["agent"], profile });
const [agent, patient, free] = await Promise.all(["dev", "patient", "free"].map((profile) => newAgent(profile, "dev")));
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });

async function waitingHold(text) {
  const find = async () =>
    (await approver.get("/v1/approvals?status=pending")).body.items.find((hold) => JSON.stringify(hold).includes(text));
  await expect.poll(find, PATIENT).toBeDefined();
  return (await find()).id;
}

describe.each(mcp_servers.flatMap((name) => ERAS.map((era) => [name, era])))(
  "a %s server and a %s client",
  (name, era) => {
    const server = servers[name];
    const open = (key = agent, options = {}) => connect(gateway, key, name, { era, ...options });

    test("lists every page but the blocked tool, runs what is allowed, and records each result", async () => {
      const client = await open();
      const listed = (await client.listTools()).tools.map((tool) => tool.name);
      expect(listed).toEqual(expect.arrayContaining(["read", "write", "announce"]));
      expect(listed).not.toContain("drop");

      const text = randomUUID();
      const result = await client.callTool({ name: "read", arguments: { text, region: "Zürich" } });
      expect(textOf(result)).toBe(text);
      expect(server.callsWith(text)).toHaveLength(1);
      const receipt = (await admin.get(`/v1/receipts/${noteOf(result).receipt_id}`)).body;
      expect(receipt).toMatchObject({ verdict: "ACT", tool_call: { server: name, method: "tools/call" } });
      expect((await call(client, "fail")).isError).toBe(true);
      await expect.poll(() => resultsOf(admin, `mcp__${name}__fail`), PATIENT).toEqual(["failed"]);
      expect(await resultsOf(admin, `mcp__${name}__read`)).toEqual(["returned"]);

      expect((await client.listResources()).resources).toHaveLength(1);
      expect((await client.readResource({ uri: "note://a" })).contents[0].text).toBe("A note.");
      await expect.poll(() => resultsOf(admin, `mcp__${name}__resources/read`), PATIENT).toEqual(["returned"]);
    });

    test("forwards no call that is blocked, unlisted or outside its schema", async () => {
      const client = await open();
      const before = server.all().length;
      for (const [tool, given] of [["drop"], ["unlisted"], ["read", 7]]) {
        const result = await call(client, tool, given);
        expect(result.isError).toBe(true);
        expect(noteOf(result).status).toBe("blocked");
        expect(textOf(result)).toMatch(/is blocked.*Reason/);
      }
      await expect(client.getPrompt({ name: "any" })).rejects.toMatchObject({
        code: -32010,
        data: { verdict: "BLOCK" },
      });
      expect(server.all()).toHaveLength(before);
    });

    test("forwards a held call once, however many repeats follow its approval", async () => {
      const client = await open();
      const text = randomUUID();
      const held = await call(client, "write", text);
      const { hold_id } = noteOf(held);
      expect(held.isError).toBe(true);
      expect(textOf(held)).toMatch(new RegExp(`${hold_id}.*repeat the call`));
      expect(noteOf(await call(client, "write", text))).toMatchObject({ hold_id, status: "pending" });
      await vote(approver, hold_id);
      expect(server.callsWith(text)).toEqual([]);

      const repeats = await Promise.all([1, 2, 3].map(() => call(client, "write", text)));
      expect(repeats.map((result) => noteOf(result).status).sort()).toEqual(["pending", "pending", "released"]);
      expect(server.callsWith(text)).toHaveLength(1);
    });

    test("covers a server's question to the user with the call's one approval", async () => {
      const client = await open(agent, { capabilities: { elicitation: {} } });
      client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { sure: true } }));
      const text = randomUUID();
      await vote(approver, noteOf(await call(client, "ask", text)).hold_id);
      expect(JSON.parse(textOf(await call(client, "ask", text)))).toEqual({
        action: "accept",
        content: { sure: true },
      });
      expect(server.callsWith(text)).toHaveLength(era === "stateless" ? 2 : 1);
    });

    test("relays progress, and a cancellation, after which the result is unknown", async () => {
      const client = await open(free);
      const progress = [];
      await call(client, "report", "", { onprogress: (step) => progress.push(step) });
      expect(progress).toEqual([{ progress: 1, total: 2 }]);

      const [text, controller] = [randomUUID(), new AbortController()];
      const hanging = call(client, "hang", text, { signal: controller.signal });
      await expect.poll(() => server.callsWith(text), PATIENT).toHaveLength(1);
      controller.abort();
      await expect(hanging).rejects.toThrow();
      await expect.poll(() => server.all().at(-1).name, PATIENT).toBe("cancelled");
      await expect.poll(() => resultsOf(admin, `mcp__${name}__hang`), PATIENT).toEqual(["unknown"]);
      expect(server.callsWith(text)).toHaveLength(1);
    });

    test("relays the notice that the tools have changed", async () => {
      const client = await open();
      let notices = 0;
      client.setNotificationHandler("notifications/tools/list_changed", () => notices++);
      if (era === "stateless") await client.listen({ toolsListChanged: true });
      const announce = () =>
        era === "stateless" && server.notify ? server.notify.toolsChanged() : call(client, "announce");
      await expect.poll(() => Promise.resolve(announce()).then(() => notices), PATIENT).toBeGreaterThan(0);
    });
  },
);

test.each(mcp_servers)("relays a %s server's sampling and log messages, but not the client's roots", async (name) => {
  const client = await connect(gateway, free, name, { capabilities: { sampling: {}, roots: {} } });
  const logged = [];
  client.setNotificationHandler("notifications/message", ({ params }) => logged.push(params.data));
  client.setRequestHandler("sampling/createMessage", () => ({
    model: "any",
    role: "assistant",
    content: { type: "text", text: "Hello" },
  }));
  expect(textOf(await call(client, "sample"))).toBe("Hello");
  await call(client, "report", "", { onprogress() {} });
  expect(logged).toEqual(["halfway"]);
  expect(textOf(await call(client, "roots"))).toBe('["sampling"]');
});

describe("an approval", () => {
  test("reaches no other session or principal", async () => {
    const text = randomUUID();
    const [own, other, stranger] = await Promise.all(
      [agent, agent, await newAgent("dev")].map((key) => openSession(key, "http")),
    );
    const statusAt = async (session, headers) => noteOf((await session.call("write", text, { headers })).body.result);
    await vote(approver, (await statusAt(own)).hold_id);
    await vote(approver, (await statusAt(own, { "x-session-id": "a" })).hold_id);

    expect((await statusAt(other)).status).toBe("pending");
    expect((await statusAt(other, { "x-session-id": "b" })).status).toBe("pending");
    expect((await statusAt(stranger, { "x-session-id": "a" })).status).toBe("pending");
    const { body, headers } = statelessCall("write", { text });
    expect(noteOf((await agent.post(own.path, body, { headers })).body.result).status).toBe("pending");
    expect(servers.http.callsWith(text)).toEqual([]);

    expect((await statusAt(own)).status).toBe("released");
    expect((await statusAt(other, { "x-session-id": "a" })).status).toBe("released");
    expect(servers.http.callsWith(text)).toHaveLength(2);
  });

  test("releases a call that is waiting, whose progress goes on from the gateway's", async () => {
    const client = await connect(gateway, patient, "http");
    const [text, progress] = [randomUUID(), []];
    const waiting = call(client, "report", text, { onprogress: (step) => progress.push(step) });
    const id = await waitingHold(text);
    await expect.poll(() => progress[0], PATIENT).toEqual({ progress: 1, message: "Waiting for approval" });
    await vote(approver, id);
    expect(textOf(await waiting)).toBe("reported");
    expect(progress.at(-1).progress).toBeGreaterThan(progress.at(-2).progress);
    expect(servers.http.callsWith(text)).toHaveLength(1);
  });

  test("is not spent on a client that has cancelled", async () => {
    const session = await openSession(patient, "http");
    const text = randomUUID();
    const request = rpc("tools/call", { name: "write", arguments: { text } });
    const waiting = session.post(request);
    const id = await waitingHold(text);
    expect((await session.post(request)).body.error.message).toBe("A request with this id is running.");
    await session.post({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: request.id } });
    await waiting;
    await vote(approver, id);
    expect(servers.http.callsWith(text)).toEqual([]);
    expect(noteOf((await session.call("write", text)).body.result)).toMatchObject({ hold_id: id, status: "released" });
  });

  test("covers each repeat for input once, and only for the same call and key", async () => {
    const text = randomUUID();
    const send = async (from, given, more) => {
      const { body, headers } = statelessCall("ask", given, more);
      return (await from.post("/mcp/http", body, { headers })).body;
    };
    await vote(approver, noteOf((await send(agent, { text })).result).hold_id);
    const { requestState } = (await send(agent, { text })).result;
    const more = { requestState, inputResponses: { confirm: { action: "decline" } } };

    const refusal = { code: -32602, message: expect.stringContaining("requestState") };
    expect((await send(agent, { text: "other" }, more)).error).toMatchObject(refusal);
    expect((await send(await newAgent("dev"), { text }, more)).error).toMatchObject(refusal);
    expect((await send(agent, { text }, { ...more, requestState: "asked" })).error).toMatchObject(refusal);
    expect(textOf((await send(agent, { text }, more)).result)).toBe('{"action":"decline"}');
    expect((await send(agent, { text }, more)).error).toMatchObject(refusal);
    expect(servers.http.callsWith(text)).toHaveLength(2);
  });
});

test("tells the model of a denial, with the approver's comment", async () => {
  const session = await openSession(agent, "http");
  const text = randomUUID();
  await vote(approver, noteOf((await session.call("write", text)).body.result).hold_id, "deny", "Not today");
  expect(textOf((await session.call("write", text)).body.result)).toMatch(/is denied.*"Not today"\.$/);
});

test("gives a server its own credential, and only what was judged", async () => {
  const text = randomUUID();
  const session = await openSession(agent, "http");
  const params = { name: "read", Name: "drop", arguments: { text }, _meta: { as: "root", progressToken: 1 } };
  await session.post(rpc("tools/call", params), { headers: { cookie: "a=b" } });
  const [{ pid: _, headers, ...received }] = servers.http.callsWith(text);
  expect(received).toEqual({ name: "read", arguments: { text }, _meta: { progressToken: expect.any(String) } });
  expect(headers.authorization).toBe("Bearer operator");
  expect(JSON.stringify(headers)).not.toMatch(new RegExp(`${agent.key}|cookie`));
});

describe("refuses, and forwards nothing of,", () => {
  const text = "refused";
  const request = () => rpc("tools/call", { name: "read", arguments: { text } });
  const stateless = (changed, given = { text }) => {
    const { body, headers } = statelessCall("read", given);
    return agent.post("/mcp/http", body, { headers: { ...headers, ...changed } });
  };
  const asStranger = async (session, profile) => session.post(request(), { from: await newAgent(profile) });

  test.each([
    ["a name header that disagrees", 400, -32020, () => stateless({ "mcp-name": "write" })],
    ["a method header that disagrees", 400, -32020, () => stateless({ "mcp-method": "tools/list" })],
    [
      "an argument header that disagrees",
      400,
      -32020,
      () => stateless({ "mcp-param-region": "b" }, { text, region: "a" }),
    ],
    ["a missing argument header", 400, -32020, () => stateless({}, { text, region: "a" })],
    ["a revision header that disagrees", 400, -32020, () => stateless({ "mcp-protocol-version": "2025-11-25" })],
    ["a header that disagrees in a session", 400, -32020, (s) => s.post(request(), { headers: { "mcp-name": "x" } })],
    ["an unknown revision", 400, -32022, (s) => s.post(request(), { headers: { "mcp-protocol-version": "1999" } })],
    ["a batch", 400, -32600, (s) => s.post([request()])],
    ["a call with no id", 400, -32600, (s) => s.post({ ...request(), id: undefined })],
    ["a repeated key", 400, -32700, (s) => s.post(JSON.stringify(request()).replace('"name"', '"name":"drop","name"'))],
    ["an unknown method", 200, -32601, (s) => s.post({ ...request(), method: "Tools/Call" })],
    ["a task", 200, -32602, (s) => s.post(rpc("tools/call", { ...request().params, task: {} }))],
    ["a foreign Origin", 403, -32600, (s) => s.post(request(), { headers: { origin: "https://evil.example" } })],
    ["another principal's session", 404, -32600, (s) => asStranger(s, "dev")],
    ["a key with no profile", 403, -32600, (s) => asStranger(s, undefined)],
    ["a call outside any session", 400, -32600, () => agent.post("/mcp/http", request())],
    ["another server's session", 404, -32600, (s) => agent.post("/mcp/stdio", request(), { headers: s.headers })],
    ["a session that has ended", 404, -32600, (s) => agent.delete(s.path, s).then(() => s.post(request()))],
    [
      "another tenant's key",
      404,
      -32600,
      async (s) => {
        const from = await admin.newKey({ tenant: "other", principal: "dev", roles: ["agent"], profile: "dev" });
        return s.post(request(), { from });
      },
    ],
  ])("%s", async (_what, status, code, send) => {
    const answered = await send(await openSession(agent, "http"));
    expect([answered.status, answered.body.error?.code]).toEqual([status, code]);
    expect([...servers.http.callsWith(text), ...servers.stdio.callsWith(text)]).toEqual([]);
  });
});

test("takes a request from its own origin", async () => {
  const session = await openSession(agent, "http");
  expect(textOf((await session.call("read", "own", { headers: { origin: gateway.url } })).body.result)).toBe("own");
});

test("begins another session with an HTTP server that has lost one, and ends it with the client's", async () => {
  const session = await openSession(agent, "http");
  await session.call("read", "first");
  servers.http.sessions.clear();
  expect((await session.call("read", "lost")).body.error.message).toMatch(/ended its session.*did not run/);
  expect(textOf((await session.call("read", "again")).body.result)).toBe("again");
  expect(servers.http.sessions.size).toBe(1);
  await agent.delete(session.path, session);
  expect(servers.http.sessions.size).toBe(0);
});

test("ends the stream of a key that is revoked", async () => {
  const key = await newAgent("dev");
  const session = await openSession(key, "http");
  const stream = await key.fetch("GET", session.path, undefined, session);
  await admin.delete(`/v1/keys/${key.id}`);
  await expect(stream.text()).rejects.toThrow("terminated");
});
