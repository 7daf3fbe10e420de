import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { call, connect, exportOf, ledgerOf, noteOf, PATIENT, useHttpServer, vote } from "../mcp/support.ts";
import { countersign, runCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";

const server = await useHttpServer();
const [act, ask] = ["act", "ask"].map((verdict) => ({ "*": { verdict } }));
const mcp_servers = ["http"];
const gateway = await useGateway({
  mcp_servers: { http: server.settings },
  profiles: {
    enforce: { mcp_servers, bindings: act },
    annotate: { mode: "annotate", bindings: act },
    hold: { mode: "hold", bindings: act },
    observe: { mode: "observe", mcp_servers, bindings: act },
    hosts: { hosted_tools: ["*"], bindings: act },
    asks: { bindings: ask },
    patient: { mcp_servers, bindings: ask, wait_seconds: 60 },
  },
  limits: { judge_ms: 5000 },
});
const { admin, model } = gateway;
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });

let agents = 0;
async function newAgent(profile, principal = `bot-${++agents}`) {
  return Object.assign(await admin.newKey({ principal, roles: ["agent"], profile }), { name: principal });
}

async function freeze(target) {
  const { status, body, text } = await admin.post("/v1/freezes", target);
  expect(status, text).toBe(201);
  const lift = () => admin.delete(`/v1/freezes/${body.id}`);
  onTestFinished(lift);
  return lift;
}

const schema = { type: "object" };
const messages = [{ role: "user", content: "Go on." }];
const names = ["write", "read"];
const BODIES = {
  "chat/completions": {
    messages,
    tools: names.map((name) => ({ type: "function", function: { name, parameters: schema } })),
  },
  responses: { input: messages, tools: names.map((name) => ({ type: "function", name, parameters: schema })) },
  messages: { messages, max_tokens: 100, tools: names.map((name) => ({ name, input_schema: schema })) },
};
const WAYS = Object.keys(BODIES).flatMap((path) => [false, true].map((stream) => ({ path, stream })));

const MARK = "unmistakable";
const proposal = (tool = "write") => callsReply(toolCall(tool, { text: MARK }));
const send = (agent, { path, stream } = WAYS[0], options = undefined) =>
  agent.post(`/v1/${path}`, { model: "scripted", stream, ...BODIES[path] }, options);

function propose(agent, way = undefined, tool = undefined, options = undefined) {
  model.reply(proposal(tool));
  return send(agent, way, options);
}

/** The advice repeats a withheld call, so it is left out. */
function leaves({ text }) {
  const withoutAdvice = (key, value) => (key === "tool_advice" ? undefined : value);
  const bodies = text.startsWith("{") ? [text] : (text.match(/(?<=^data: )\{.*/gm) ?? []);
  return bodies.some((body) =>
    /"name":"(write|read)","(arguments|input)"|"call_id"/.test(JSON.stringify(JSON.parse(body), withoutAdvice)),
  );
}

const holdsOf = async ({ name }) => (await approver.get(`/v1/approvals?principal=${name}`)).body.items;

describe.each(["enforce", "annotate", "observe"])("under %s", (profile) => {
  test.each(["principal", "profile", "tool"])("a freeze of the %s blocks calls on every protocol", async (scope) => {
    const agent = await newAgent(profile);
    const lift = await freeze({ [scope]: { principal: agent.name.toUpperCase(), profile, tool: "wr*" }[scope] });
    for (const way of WAYS) {
      const reply = await propose(agent, way);
      expect([way, reply.status, leaves(reply)]).toEqual([way, 200, false]);
      expect(reply.text).toContain(`an admin has frozen the ${scope}`);
      if (scope === "tool") expect([way, leaves(await propose(agent, way, "read"))]).toEqual([way, true]);
    }
    const { items } = (await admin.get(`/v1/receipts?principal=${agent.name}&tool=write`)).body;
    expect(items.map(({ verdict, reasons, observed }) => [verdict, reasons[0].code, observed])).toEqual(
      WAYS.map(() => ["BLOCK", "frozen", false]),
    );
    await lift();
    expect(leaves(await propose(agent))).toBe(true);
  });
});

test("a frozen principal with no profile gets 403, and the model is not asked", async () => {
  const agent = await newAgent(undefined);
  await freeze({ principal: agent.name });
  for (const way of WAYS) expect((await send(agent, way)).status).toBe(403);
  expect((await send(agent)).body.error.code).toBe("frozen");
  expect(model.requests).toEqual([]);
  expect(leaves(await propose(gateway.agent))).toBe(true);
});

test("a frozen tool does not reach a key with no profile, though other tools do", async () => {
  await freeze({ tool: "write" });
  for (const way of WAYS) {
    const reply = await propose(gateway.agent, way);
    expect([way, leaves(reply), reply.text]).toEqual([way, false, expect.stringContaining("frozen the tool write")]);
    expect([way, leaves(await propose(gateway.agent, way, "read"))]).toEqual([way, true]);
  }
});

test.each([undefined, "observe", "enforce"])("a call in flight is stopped, with the profile %s", async (profile) => {
  for (const way of WAYS) {
    const agent = await newAgent(profile);
    for (const target of [{ tool: "write" }, { principal: agent.name }]) {
      let lift = async () => {};
      model.reply(async () => {
        lift = await freeze(target);
        return proposal();
      });
      const reply = await send(agent, way);
      expect([way, leaves(reply), reply.text]).toEqual([way, false, expect.stringContaining("has frozen")]);
      await lift();
    }
  }
});

test.each([undefined, "observe"])("a stream that has sent a call gets no end, with the profile %s", async (profile) => {
  const agent = await newAgent(profile);
  const way = { path: "messages", stream: true };
  const events = (await propose(gateway.agent, way)).text.split(/(?=event: message_delta)/);
  const thaw = new EventTarget();
  async function* body() {
    yield events[0];
    await once(thaw, "frozen");
    yield events[1];
  }
  model.reply({ headers: { "content-type": "text/event-stream" }, body: body() });
  const reply = await agent.fetch("POST", "/v1/messages", { model: "scripted", stream: true, ...BODIES.messages });
  let [text, frozen] = ["", undefined];
  for await (const piece of reply.body.pipeThrough(new TextDecoderStream())) {
    text += piece;
    if (!text.includes("content_block_stop")) continue;
    frozen ??= freeze({ principal: agent.name }).then(() => thaw.dispatchEvent(new Event("frozen")));
  }
  await frozen;
  expect(text).toContain("has frozen");
  expect(text).not.toContain("message_stop");
});

test.each([undefined, "observe", "hosts"])(
  "a provider is not asked to run a frozen tool, with the profile %s",
  async (profile) => {
    const agent = await newAgent(profile);
    const ask = () =>
      agent.post("/v1/responses", { model: "scripted", input: messages, tools: [{ type: "web_search" }] });
    for (const target of [{ principal: agent.name }, { tool: "web_*" }]) {
      const lift = await freeze(target);
      expect([(await ask()).body.error?.code, model.requests]).toEqual(["frozen", []]);
      await lift();
    }
    await freeze({ tool: "write" });
    expect((await ask()).status).toBe(200);
  },
);

test.each([undefined, "enforce"])(
  "a stored reply is not replayed in a freeze, with the profile %s",
  async (profile) => {
    const agent = await newAgent(profile);
    const options = { headers: { "idempotency-key": "once" } };
    for (const way of WAYS.filter(({ stream }) => !stream)) {
      await propose(agent, way, "write", options);
      const other = await freeze({ tool: "read" });
      expect(leaves(await send(agent, way, options))).toBe(true);
      const own = await freeze({ tool: "write" });
      expect((await send(agent, way, options)).status).toBe(403);
      await Promise.all([other(), own()]);
    }
  },
);

test("assess answers BLOCK, and does not replay an earlier ACT", async () => {
  const agent = await newAgent("enforce");
  const body = { tools: BODIES["chat/completions"].tools, tool_calls: [toolCall("write", {})] };
  const assess = (key) => agent.post("/v1/tool-calls/assess", body, { headers: { "idempotency-key": key } });
  expect((await assess("before")).body.calls[0].verdict).toBe("ACT");
  await freeze({ principal: agent.name });
  expect((await assess("after")).body.calls).toMatchObject([{ verdict: "BLOCK", withheld: true }]);
  expect((await assess("before")).status).toBe(403);
});

test("live holds are blocked for good, and a redemption is not replayed", async () => {
  const agent = await newAgent("hold");
  const otherKey = await newAgent("asks", agent.name);
  await propose(otherKey);
  for (const tool of names) await propose(agent, undefined, tool);
  const [approved, redeemed, untouched] = await holdsOf(agent);
  for (const { id } of [approved, redeemed]) await vote(approver, id);
  const redeem = ({ id }) => agent.post(`/v1/approvals/${id}/redeem`, {}, { headers: { "idempotency-key": "one" } });
  expect((await redeem(redeemed)).status).toBe(200);

  const lift = await freeze({ profile: "hold" });
  expect((await redeem(redeemed)).body.error.code).toBe("frozen");
  await lift();
  expect(await holdsOf(agent)).toMatchObject([
    { status: "blocked", verdict: "BLOCK", reasons: [{ code: "frozen" }] },
    { status: "released" },
    { id: untouched.id, status: "pending" },
  ]);
  expect((await redeem(approved)).status).toBe(409);
});

test("requests that wait for approval end, on a model protocol and on MCP", async () => {
  const agent = await newAgent("patient");
  const waiting = [propose(agent), call(await connect(gateway, agent, "http"), "write", "waiting")];
  await expect.poll(() => holdsOf(agent), PATIENT).toHaveLength(2);
  await freeze({ principal: agent.name });
  const [reply, result] = await Promise.all(waiting);
  expect([leaves(reply), reply.text]).toEqual([false, expect.stringContaining("has frozen")]);
  expect([result.isError, server.callsWith("waiting")]).toEqual([true, []]);
});

test.each(["enforce", "observe"])("an MCP server gets no frozen call under %s", async (profile) => {
  const client = await connect(gateway, await newAgent(profile), "http");
  const lift = await freeze({ tool: "mcp__http__*" });
  expect(noteOf(await call(client, "write", profile)).verdict).toBe("BLOCK");
  expect(server.callsWith(profile)).toEqual([]);
  await lift();
  await call(client, "write", profile);
  expect(server.callsWith(profile)).toHaveLength(1);
});

test("only an admin freezes, in its own tenant, and a mistaken name is refused", async () => {
  const foreign = await admin.newKey({ tenant: "other", principal: "boss", roles: ["admin"] });
  const made = await foreign.post("/v1/freezes", { tool: "*" });
  expect(leaves(await propose(gateway.agent))).toBe(true);
  expect((await admin.get("/v1/freezes")).body.items).toEqual([]);
  expect((await admin.delete(`/v1/freezes/${made.body.id}`)).status).toBe(404);
  expect((await foreign.post("/v1/freezes", { tool: "*" })).body).toEqual(made.body);
  expect((await approver.post("/v1/freezes", { tool: "write" })).status).toBe(403);
  const mistakes = [
    {},
    { tool: "a", profile: "hold" },
    { principal: "nobody" },
    { principal: "lead" },
    { profile: "x" },
  ];
  const answers = await Promise.all(mistakes.map((body) => admin.post("/v1/freezes", body)));
  expect(answers.map(({ status }) => status)).toEqual([422, 422, 404, 404, 404]);
});

test("the commands freeze and unfreeze, and the ledger has both and verifies", async () => {
  const agent = await newAgent("enforce");
  const run = (...args) => runCommand(gateway, admin, ...args);
  expect((await run("freeze", agent.name)).stdout).toContain("is frozen");
  expect(leaves(await propose(agent))).toBe(false);
  expect((await run("freezes")).stdout).toMatch(new RegExp(`principal +${agent.name}`));
  expect((await run("unfreeze", agent.name)).stdout).toContain("no longer frozen");
  const entries = (await ledgerOf(admin)).filter(({ kind, name }) => kind === "freeze" && name === agent.name);
  expect(entries.map(({ change }) => change)).toEqual(["frozen", "lifted"]);

  const file = join(gateway.settings.data_dir, "export.jsonl");
  writeFileSync(file, await exportOf(admin));
  const verified = await countersign(["receipts", "verify", file, "--jwks", `${gateway.url}/.well-known/jwks.json`]);
  expect(verified.code, verified.stdout + verified.stderr).toBe(0);
});
