import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { adviceOf, callsOf, redeem, vote } from "../approvals/desk.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { runCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";

const bindings = { "*": { policy_key: "desk" } };
const profiles = {
  enforce: { bindings },
  annotate: { mode: "annotate", bindings },
  waits: { wait_seconds: 30, bindings },
};
const gateway = await useGateway({ rules: { bundle: fixtureBundle("budgets") }, profiles, limits: { judge_ms: 5000 } });
const { admin } = gateway;
const agentOf = (profile, more = {}) => admin.newKey({ principal: profile, roles: ["agent"], profile, ...more });
const agent = await agentOf("enforce");
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });

const tools = [{ type: "function", function: { name: "issue_refund", parameters: { type: "object" } } }];
const refund = (customer_id, amount, more = {}) => toolCall("issue_refund", { customer_id, amount, ...more });
let conversations = 0;
const conversation = () => [{ role: "user", content: `Refund, please (${++conversations}).` }];

async function assess(calls, { budget = undefined, as = agent, ...options } = {}) {
  const body = { tools, tool_calls: [calls].flat(), messages: conversation(), metadata: budget && { budget } };
  const reply = await as.post("/v1/tool-calls/assess", body, options);
  expect(reply.status, reply.text).toBe(200);
  return reply.body;
}
const verdicts = async (...given) => (await assess(...given)).calls.map(({ verdict }) => verdict).join();
const used = async (key) => (await admin.get(`/v1/budgets?key=${key}`)).body.items[0]?.used ?? "0";
const read = async ({ hold_id }) => (await approver.get(`/v1/approvals/${hold_id}`)).body;

describe("a call that leaves", () => {
  test("is charged exactly, up to the limit, for its own key and tenant", async () => {
    const budget = { limit: 0.3 };
    expect(await verdicts(refund("exact", 0.1), { budget })).toBe("ACT");
    expect(await verdicts(refund("exact", 0.2), { budget })).toBe("ACT");
    const [over] = (await assess(refund("exact", 1e-30), { budget })).calls;
    expect(over).toMatchObject({ verdict: "ASK", withheld: true, reasons: [{ code: "over_budget" }] });
    expect(await verdicts(refund("another", 0.3), { budget })).toBe("ACT");
    const as = await agentOf("enforce", { tenant: "other" });
    expect(await verdicts(refund("exact", 0.25), { budget, as })).toBe("ACT");
    expect(await used("exact")).toBe("0.3");
    expect((await admin.get(`/v1/receipts/${over.receipt_id}`)).body.budgets).toMatchObject([
      { key: "exact", used: "0.3", amount: "0.000000000000000001", exceeded: true },
    ]);
  });

  test("never shares its room with a parallel call", async () => {
    const all = await Promise.all(Array.from({ length: 40 }, () => verdicts(refund("race", 70))));
    expect(all.filter((verdict) => verdict === "ACT")).toHaveLength(14);
    expect(await used("race")).toBe("980");
  });

  test("is charged with its siblings or not at all", async () => {
    const { calls } = await assess([refund("pair", 600), refund("bystander", 1), refund("pair", 600)]);
    expect(calls.map(({ verdict, withheld }) => `${verdict} ${withheld}`)).toEqual([
      "ACT true",
      "ACT true",
      "ASK true",
    ]);
    expect([await used("pair"), await used("bystander")]).toEqual(["0", "0"]);
    expect(await verdicts([refund("pair", 500), refund("pair", 500)])).toBe("ACT,ACT");
    expect(await used("pair")).toBe("1000");
  });

  test("is charged while another choice is held", async () => {
    const [choice] = callsReply(refund("choices", 600)).completion.choices;
    const [second] = callsReply(refund("choices", 601)).completion.choices;
    gateway.model.reply({ completion: { ...callsReply().completion, choices: [choice, { ...second, index: 1 }] } });
    const { calls } = adviceOf(await agent.chat({ tools, n: 2, messages: conversation() }));
    expect(calls.map(({ withheld }) => withheld)).toEqual([false, true]);
    expect(await used("choices")).toBe("600");
  });

  test("is charged once under an idempotency key", async () => {
    const body = { tools, tool_calls: [refund("once", 5)] };
    for (const _ of [1, 2]) await agent.post("/v1/tool-calls/assess", body, { headers: { "idempotency-key": "once" } });
    expect(await used("once")).toBe("5");
  });

  test("is charged under annotate, whatever its verdict", async () => {
    expect(await verdicts(refund("watched", 1001), { as: await agentOf("annotate") })).toBe("ASK");
    expect(await used("watched")).toBe("1001");
  });

  test("stops counting when its window has passed", async () => {
    const budget = { window_seconds: 0.05 };
    expect(await verdicts(refund("slides", 1000), { budget })).toBe("ACT");
    await expect.poll(() => used("slides")).toBe("0");
    expect(await verdicts(refund("slides", 1000), { budget })).toBe("ACT");
  });
});

test.each([
  [refund("bad", -1), {}, "/amount"],
  [refund("bad", "5"), {}, "/amount"],
  [refund("bad", undefined), {}, "/amount"],
  [refund("bad", 1e40), {}, "/amount"],
  [refund(7, 1), {}, "/key"],
  [refund("", 1), {}, "/key"],
  [refund("bad", 1), { over: "allow" }, "/over"],
  [refund("bad", 1), { window: 5 }, "/window"],
])("a malformed charge is an advice_error (%#)", async (call, budget, pointer) => {
  const { calls, held } = await assess(call, { budget });
  expect(calls[0].reasons).toEqual([{ code: "advice_error", message: expect.stringContaining(pointer) }]);
  expect(held[0].status).toBe("blocked");
});

describe("a held call", () => {
  test("shows its usage, and once approved leaves into a retry that finds more spent", async () => {
    await assess(refund("approved", 900));
    const messages = conversation();
    const ask = () => {
      gateway.model.reply(callsReply(refund("approved", 200)));
      return agent.chat({ tools, messages });
    };
    const [hold] = adviceOf(await ask()).held;
    expect((await read(hold)).budgets).toMatchObject([{ used: "900", amount: "200", limit: "1000", exceeded: true }]);
    const shown = await runCommand(gateway, approver, "approvals", "show", hold.hold_id);
    expect(shown.stdout).toContain("900 of 1000 used in 1 day, and this call adds 200 (over budget)");
    await vote(approver, hold);
    await assess(refund("approved", 50));
    expect(callsOf(await ask())).toHaveLength(1);
    const listed = await runCommand(gateway, approver, "budgets", "--key", "approved");
    expect(listed.stdout).toMatch(/refunds per customer +approved +1150 +1000 +0 +1 day/);
  });

  test("needs new votes for a budget that its voters did not see it pass", async () => {
    const [hold] = (await assess(refund("unseen", 600, { unusual: true }))).held;
    await vote(approver, hold);
    await assess(refund("unseen", 600));
    expect((await redeem(agent, hold)).status).toBe(409);
    expect(await read(hold)).toMatchObject({
      status: "pending",
      votes: [],
      budgets: [{ used: "600", exceeded: true }],
    });
    expect(await used("unseen")).toBe("600");

    // These voters last read the hold while it was within its budget.
    const stale = await vote(approver, hold);
    expect([stale.status, stale.text]).toEqual([409, expect.stringContaining("would now pass a budget")]);
    const approve = (...flags) => runCommand(gateway, approver, "approvals", "approve", hold.hold_id, ...flags);
    expect(await approve("--digest", hold.call_digest)).toMatchObject({ code: 4 });
    expect(await read(hold)).toMatchObject({ status: "pending", votes: [], round: 2 });

    expect(await approve("--round", "2")).toMatchObject({ code: 0 });
    expect((await redeem(agent, hold)).status).toBe(200);
    expect(await used("unseen")).toBe("1200");
  });

  test("cannot pass a budget that blocks, even when releases race", async () => {
    const budget = { over: "block" };
    const holds = [];
    for (const _ of [1, 2, 3]) holds.push(...(await assess(refund("hard", 400, { unusual: true }), { budget })).held);
    for (const hold of holds) await vote(approver, hold);
    await Promise.all(holds.map((hold) => redeem(agent, hold)));
    const states = await Promise.all(holds.map(read));
    expect(states.map(({ status }) => status).sort()).toEqual(["blocked", "released", "released"]);
    expect(await used("hard")).toBe("800");
    expect(await verdicts(refund("hard", 201), { budget, as: await agentOf("waits") })).toBe("BLOCK");
  });

  test("takes a budget's term only when it is over", async () => {
    const budget = { approval: { quorum: 2 } };
    expect(await verdicts(refund("terms", 1000), { budget })).toBe("ACT");
    const [hold] = (await assess(refund("terms", 1), { budget })).held;
    expect((await vote(approver, hold)).body).toMatchObject({ status: "pending", terms: [{ quorum: 2 }] });
  });
});

test("an agent cannot list budgets", async () => {
  expect((await agent.get("/v1/budgets")).status).toBe(403);
});

test("verify reproduces the verdicts, and notices usage that was changed", async () => {
  await assess([refund("audited", 777), refund("audited", 777)]);
  const { stdout: text } = await runCommand(gateway, admin, "receipts", "export");
  const file = join(gateway.settings.data_dir, "export.jsonl");
  const verify = async (content) => {
    writeFileSync(file, content);
    const jwks = `${gateway.url}/.well-known/jwks.json`;
    return JSON.parse((await runCommand(gateway, admin, "receipts", "verify", file, "--jwks", jwks, "--json")).stdout);
  };
  expect(await verify(text)).toMatchObject({ problems: [], rules_failed: 0 });
  const forged = await verify(text.replace('\\"used\\":\\"777\\"', '\\"used\\":\\"778\\"'));
  expect(forged.problems[0].message).toBe("its budgets' usage is not the one that was signed");
});
