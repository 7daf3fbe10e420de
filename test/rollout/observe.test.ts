import { describe, expect, test } from "vitest";
import { callReply, deltaChunk, textReply } from "../../src/testing/index.ts";
import { call, connect, ERAS, textOf, useHttpServer, vote } from "../mcp/support.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { runCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import {
  agentOf,
  callsIn,
  DRIVERS,
  eventually,
  expectVerified,
  functionTool,
  receiptsOf,
  unjudged,
} from "./support.ts";

const server = await useHttpServer();
const strict = { mode: "observe", mcp_servers: ["http"], bindings: { "*": { verdict: "block" } } };
const gateway = await useGateway({
  rules: { bundle: fixtureBundle("budgets") },
  mcp_servers: { http: server.settings },
  profiles: {
    watch: strict,
    refused: strict,
    listed: strict,
    spends: { mode: "observe", bindings: { "*": {} } },
    enforces: { bindings: { "*": { verdict: "act" } } },
  },
});
const { model, admin } = gateway;
const ARGUMENTS = '{"to":"ann@example.org"}';

describe.each(DRIVERS)("%s", (name, driver) => {
  test.each([false, true])("a blocked call leaves with stream: %s, and its receipt has every fact", async (stream) => {
    const principal = `${name}-${stream}`;
    const turns = [
      { role: "user", text: "Find Ann" },
      { calls: [{ id: "c1", name: "search", arguments: '{"q":"Ann"}' }] },
      { resultOf: "c1", text: "ann@example.org" },
    ];
    const body = driver.request({ turns, tools: [{ name: "send", parameters: { type: "object" } }], stream });
    model.reply(callReply("send", ARGUMENTS));
    const { text } = await (await agentOf(gateway, principal, "watch")).post(`/v1${driver.protocol.path}`, body);
    expect(callsIn(driver, text, stream)).toEqual([{ name: "send", arguments: ARGUMENTS }]);
    expect(text).not.toContain("tool_advice");

    const [receipt] = await receiptsOf(gateway, principal, 1);
    expect(receipt).toMatchObject({ verdict: "BLOCK", observed: true, withheld: false, hold_id: null, protocol: name });
    expect(receipt.input).toMatchObject({
      history: [{ name: "search", arguments: { q: "Ann" }, result: "ann@example.org" }],
      last_user_message: "Find Ann",
      origins: { "ann@example.org": ["tool"] },
      sources: [{ value: "ann@example.org", tools: ["search"] }],
      other_calls: [],
    });
  });
});

test("what enforce would refuse passes, and is counted by its cause", async () => {
  const agent = await agentOf(gateway, "refused", "refused");
  const requests = [
    { functions: [{ name: "old" }] },
    { tools: [functionTool("a", { x: { type: "text" } })] },
    { tools: [functionTool("a"), { type: "web_search" }] },
  ];
  for (const fields of requests) {
    model.reply(callReply("a"));
    expect((await agent.chat(fields)).body.choices[0].message.tool_calls).toHaveLength(1);
  }
  model.reply({ events: [deltaChunk({ tool_calls: [{ index: 0, function: { name: "a", arguments: "{" } }] })] });
  expect((await agent.chat({ stream: true, tools: [functionTool("a")] })).text).toContain('"tool_calls"');

  const counts = { invalid_request: 2, hosted_tool_not_allowed: 1, upstream_failed: 1 };
  await eventually(() => unjudged(gateway, "refused")).toEqual(counts);
  // The call beside the hosted tool was judged all the same.
  await receiptsOf(gateway, "refused", 1);
  expect((await admin.get("/metrics")).text).toContain('countersign_unjudged_total{code="invalid_request"} 2');
  const { stdout } = await runCommand(gateway, admin, "tools", "--profile", "refused");
  expect(stdout).toContain("2 requests under refused could not be judged (invalid_request)");
  expect(stdout).toMatch(/web_search .* the provider runs it/);
});

test("a request's own tool_advice governs it, as it would with no profile", async () => {
  const agent = await agentOf(gateway, "advised", "watch");
  const approver = await admin.newKey({ principal: "dana", roles: ["approver"] });
  const bindings = { pay: { policy_key: "p", action_key: "a", target_argument: "to" } };
  model.reply(callReply("pay", ARGUMENTS));
  const { body } = await agent.chat({ tools: [functionTool("pay", { to: {} })], tool_advice: { bindings } });
  const [{ hold_id, status }] = body.memory_context.tool_advice.held;
  expect([body.choices[0].message.tool_calls, status]).toEqual([undefined, "pending"]);
  await vote(approver, hold_id);
  expect((await agent.post(`/v1/approvals/${hold_id}/redeem`, {})).status).toBe(200);
});

test("assess gives the verdict and withholds nothing", async () => {
  const agent = await agentOf(gateway, "assesses", "watch");
  const tool_calls = [{ id: "1", type: "function", function: { name: "a", arguments: "{}" } }];
  const { body } = await agent.post("/v1/tool-calls/assess", { tools: [functionTool("a")], tool_calls });
  expect(body).toMatchObject({ mode: "observe", calls: [{ verdict: "BLOCK", withheld: false }], held: [] });
});

test("budgets are not charged, and policy diff spends the candidate's from nothing", async () => {
  const agent = await agentOf(gateway, "spends", "spends");
  for (let count = 1; count <= 3; count++) {
    model.reply(callReply("issue_refund", { customer_id: "c1", amount: 400 }));
    await agent.chat({ tools: [functionTool("issue_refund")] });
    await receiptsOf(gateway, "spends", count);
  }
  const receipts = await receiptsOf(gateway, "spends", 3);
  expect(receipts.map(({ verdict, budgets }) => [verdict, budgets[0].used])).toEqual(Array(3).fill(["ACT", "0"]));
  expect((await admin.get("/v1/budgets")).body.items).toEqual([]);

  const diff = await runCommand(
    gateway,
    admin,
    "policy",
    "diff",
    fixtureBundle("budgets"),
    "--profile",
    "spends",
    "--json",
  );
  const groups = [{ reason: { code: "over_budget" }, receipts: [receipts[2].id] }];
  expect(JSON.parse(diff.stdout)).toMatchObject({ passed: true, unknown: 0, observed: { allowed: 2, groups } });
});

describe.each(ERAS)("MCP with a %s", (era) => {
  test("lists and forwards blocked and changed tools, and records the session's history", async () => {
    const agent = await agentOf(gateway, `mcp-${era}`, "watch");
    const client = await connect(gateway, agent, "http", { era, capabilities: { elicitation: {} } });
    expect(textOf(await call(client, "read", era))).toContain(era);
    server.describe({ [`new_${era}`]: "Is new." });
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(
      expect.arrayContaining(["read", `new_${era}`]),
    );
    await call(client, "drop", era);
    expect(server.callsWith(era).map(({ name }) => name)).toEqual(["read", "drop"]);
    const [, last] = await receiptsOf(gateway, `mcp-${era}`, 2);
    expect(last).toMatchObject({ verdict: "BLOCK", observed: true, input: { history: [{ name: "mcp__http__read" }] } });

    client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { sure: true } }));
    expect(textOf(await call(client, "ask"))).toContain("sure");
    const listed = async () =>
      (await admin.get("/v1/tools?profile=watch")).body.items.map(({ definition }) => definition);
    const definition = { name: `mcp__http__new_${era}`, description: "Is new.", mcp_server: "http" };
    await eventually(listed).toContainEqual(expect.objectContaining(definition));
  });
});

test("the inventory has each tool's definition, callers and verdicts, for its own tenant's auditors", async () => {
  const tools = [functionTool("x_used", { id: { type: "string" } }, "Uses\u001b[2J it."), functionTool("x_idle")];
  const [ann, bob] = [await agentOf(gateway, "ann", "listed"), await agentOf(gateway, "bob", "listed")];
  const enforced = await agentOf(gateway, "cy", "enforces");
  model.reply(callReply("x_used"), callReply("x_used"), callReply("x_used"), textReply("Hi"), callReply("x_other"));
  for (const agent of [ann, bob, bob, ann]) await agent.chat({ tools });
  await enforced.chat({ tools: [functionTool("x_other")] });

  const page = async (query) => (await admin.get(`/v1/tools?${query}`)).body;
  await eventually(async () => (await page("profile=listed")).items).toMatchObject([
    { name: "x_idle", calls: 0, callers: [], last_called_at: null },
    {
      ...{ name: "x_used", definition: tools[0].function, profiles: ["listed"], calls: 3, BLOCK: 3 },
      callers: [
        { principal: "bob", calls: 2 },
        { principal: "ann", calls: 1 },
      ],
    },
  ]);
  expect(await page("cursor=x_idle&limit=1")).toMatchObject({
    items: [{ name: "x_other", definition: null, ACT: 1 }],
    next_cursor: "x_other",
  });
  expect((await page("cursor=x_idle&since=2999-01-01T00:00:00Z")).items).toMatchObject([{ name: "x_used", calls: 0 }]);
  for (const args of [[], ["x_used"]]) {
    const { stdout } = await runCommand(gateway, admin, "tools", ...args);
    expect([stdout.includes("Uses"), stdout.includes("\u001b")]).toEqual([true, false]);
  }
  const other = await admin.newKey({ tenant: "other", principal: "audit", roles: ["auditor"] });
  expect((await other.get("/v1/tools")).body.items).toEqual([]);
  expect((await ann.get("/v1/tools")).status).toBe(403);
});

test("the observed receipts verify", () => expectVerified(gateway, admin, gateway.settings.data_dir));
