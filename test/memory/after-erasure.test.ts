// What the database holds after an end user is erased or a collection is deleted.

import { randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { canonicalJson, digestOf } from "../../src/base/json/canonical.ts";
import { createLog } from "../../src/base/log.ts";
import { writeBackup } from "../../src/cli/operations/backup/write.ts";
import { Client } from "../../src/testing/client.ts";
import { startGateway } from "../../src/testing/gateway.ts";
import { callReply } from "../../src/testing/script.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { freshPostgres } from "../support/database.ts";
import { useGateway } from "../support/gateway.ts";
import { postgresUrl } from "../support/needs.ts";
import { endUser, eventually, factsReply, gate } from "./support.ts";

const profiles = { desk: { bindings: { "*": { policy_key: "desk" } } } };
const gateway = await useGateway({ rules: { bundle: fixtureBundle("terms") }, profiles });
const { admin, agent, model } = gateway;
const desk = await admin.newKey({ principal: "desk", roles: ["agent"], profile: "desk" });
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });
const reporter = await admin.newKey({ principal: "monitor", roles: ["reporter"] });
const POLICY = { user_id: "*", configuration: { actions: { restart: { target: "api" } } } };
await admin.post("/v1/learning/policies/services/setup", POLICY);

const erase = async (user) => expect((await agent.delete(`/v1/memories?${user.query}`)).status).toBe(200);
const newKey = () => ({ headers: { "idempotency-key": randomUUID() } });
const toolsOf = (name) => [{ type: "function", function: { name, parameters: { type: "object" } } }];
const report = (id, client = reporter) => client.post(`/v1/learning/decisions/${id}/outcomes`, { success: false });
const expectSpent = ({ status, body }) => expect([status, body.error?.code]).toEqual([409, "idempotency_spent"]);

/** Receipts and holds go by retention, and the log of changes within minutes. */
const KEPT_A_WHILE = ["ledger", "holds", "cases", "memory_changes"];

async function tablesWith(text, { database_url: url, data_dir: dataDir }) {
  const tables = new Set();
  await writeBackup({ url, dataDir, log: createLog("silent") }, async (bytes) => {
    let table = "";
    for (const line of gunzipSync(await buffer(bytes))
      .toString()
      .trim()
      .split("\n")) {
      table = JSON.parse(line).table ?? table;
      if (text.some((each) => line.includes(each))) tables.add(table);
    }
  });
  return [...tables].filter((table) => !KEPT_A_WHILE.includes(table));
}

/** With the gateway down, since the embedded store is locked while it runs. */
async function holding(...texts) {
  const tables = [];
  await gateway.restart({}, async () => tables.push(...(await tablesWith(texts, gateway.settings))));
  return tables;
}
const expectGone = async (...texts) => expect(await holding(...texts)).toEqual([]);

async function propose(user, name) {
  model.reply(callReply(name, { note: "my diary", id: randomUUID() }));
  return (await desk.chat({ ...user.scope, tools: toolsOf(name), features: { learning: false } })).body.memory_context
    .tool_advice;
}

async function approved(user) {
  const [{ hold_id, call_digest }] = (await propose(user, "pay")).held;
  await approver.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
  const key = newKey();
  return { hold_id, redeem: () => desk.post(`/v1/approvals/${hold_id}/redeem`, undefined, key) };
}

describe("after an end user is erased", () => {
  test("a retry with one of their idempotency keys is refused, and nothing of the request is kept", async () => {
    const user = endUser(gateway);
    const key = newKey();
    const messages = [{ role: "user", content: "Read it" }];
    const chat = { model: "scripted", messages, ...user.scope, tools: toolsOf("read"), session_id: randomUUID() };
    const tool_calls = [{ id: "c", function: { name: "read", arguments: "{}" } }];
    const context = { account: "4831" };
    const decision = { policy_key: "services", chosen_action_key: "restart", context, idempotency_key: randomUUID() };
    const sends = [
      () => desk.post("/v1/chat/completions", chat, key),
      () => desk.post("/v1/tool-calls/assess", { ...user.scope, tools: toolsOf("read"), tool_calls }, key),
      () => reporter.post("/v1/learning/decisions", { ...decision, ...user.scope }),
    ];
    model.reply(callReply("read", { note: "my diary" }));
    model.extract = () => factsReply();
    for (const send of sends) expect((await send()).status).toBeLessThan(300);
    await erase(user);
    for (const send of sends) expectSpent(await send());
    const digests = [chat, context].map((value) => digestOf(canonicalJson(value)));
    await expectGone(user.scope.user_id, "my diary", chat.session_id, decision.idempotency_key, ...digests);
  });

  test("the reply of a redemption is gone, whether that came before or after", async () => {
    const user = endUser(gateway);
    const [early, late] = [await approved(user), await approved(user)];
    expect((await early.redeem()).status).toBe(200);
    await erase(user);
    expect((await late.redeem()).status).toBe(200);
    for (const { redeem } of [early, late]) expectSpent(await redeem());
    await expectGone(user.scope.user_id, "my diary");
  });

  test("an outcome for an earlier call does not name them again, and one for a later call does", async () => {
    const user = endUser(gateway);
    const [{ receipt_id }] = (await propose(user, "read")).calls;
    const { hold_id, redeem } = await approved(user);
    await erase(user);
    await redeem();
    for (const id of [receipt_id, hold_id]) expect((await report(id)).body).toMatchObject({ decision_id: id });
    await expectGone(user.scope.user_id);

    await report((await propose(user, "read")).calls[0].receipt_id);
    expect(await holding(user.scope.user_id)).toEqual(["outcomes"]);
  });

  test("by a replica whose clock is behind, no later outcome or running request names them again", async () => {
    const user = endUser(gateway);
    const [{ receipt_id }] = (await propose(user, "read")).calls;
    const [asked, erased] = [gate(), gate()];
    model.reply(async () => {
      asked.open();
      await erased.opened;
      return callReply("read", {});
    });
    const running = desk.chat({ ...user.scope, tools: toolsOf("read"), session_id: randomUUID() }, newKey());
    await asked.opened;
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 600_000, shouldAdvanceTime: true });
    await erase(user).finally(vi.useRealTimers);
    erased.open();
    expect((await running).body.memory_context.memory_learning).toEqual({ status: "skipped", reason: "erased" });
    await report(receipt_id);
    await expectGone(user.scope.user_id);
  });

  test.each(["afterwards", "meanwhile"])(
    "what the model told others of them leaves their history: %s",
    async (when) => {
      const [user, other] = [endUser(gateway), endUser(gateway)];
      await user.remember("Keeps a secret diary");
      const say = (content, reply, more = {}) => {
        model.respond = reply;
        return other.ask(content, { session_id: "s", ...more });
      };
      await say("Hello", () => "Good day.");
      const answer = gate();
      const telling = say("Who has a secret diary?", () => answer.opened.then(() => "One keeps a diary."), {
        scope: "all",
      });
      await eventually(() => expect(model.requests).toHaveLength(2));
      if (when === "meanwhile") await erase(user);
      answer.open();
      await telling;
      if (when === "afterwards") {
        await say("Again?", () => "A diary, as I said.");
        await erase(user);
      }
      const history = async () => (await agent.get(`/v1/chat/sessions/s?${other.query}`)).body.messages;
      const later = when === "afterwards" ? ["Again?", null] : [];
      await expect
        .poll(async () => (await history()).map(({ content }) => content))
        .toEqual(["Hello", "Good day.", "Who has a secret diary?", null, ...later]);
    },
  );
});

test("a hold of a deleted collection can be redeemed, and its reply is not kept", async () => {
  const { id } = (await admin.post("/v1/collections", { name: "brief" })).body;
  const { redeem } = await approved(endUser(gateway, { collection_id: id }));
  await admin.delete(`/v1/collections/${id}`);
  expect((await redeem()).status).toBe(200);
  expectSpent(await redeem());
  await expectGone(id, "my diary");
});

test.skipIf(!postgresUrl())(
  "a replica that has not heard of a collection's deletion can write nothing to it",
  async () => {
    const store = await freshPostgres();
    onTestFinished(store.remove);
    const settings = { database_url: store.url, data_dir: store.dataDir, admin_key: `cs_${randomUUID()}` };
    const [one, two] = [await startGateway({ settings }), await startGateway({ settings })];
    onTestFinished(() => Promise.all([one.close(), two.close()]).then());
    const monitor = new Client(two, (await one.admin.newKey({ principal: "monitor", roles: ["reporter"] })).key);
    const collection_id = (await one.admin.post("/v1/collections", { name: "brief" })).body.id;
    const scope = { collection_id, user_id: "user-1" };
    const setUp = (name) => two.admin.post(`/v1/learning/policies/${name}/setup`, { ...POLICY, collection_id });
    await setUp("services");
    two.model.respond = () => "Noted.";
    two.model.extract = () => factsReply();
    const writes = [
      () => two.agent.post("/v1/memories", { ...scope, content: "Late" }),
      () =>
        two.agent.chat({ ...scope, session_id: "s", messages: [{ role: "user", content: "I keep bees" }] }, newKey()),
      () => monitor.post("/v1/learning/decisions", { ...scope, policy_key: "services", chosen_action_key: "restart" }),
      () => setUp(randomUUID()),
    ];

    let deleted = false;
    const writing = writes.map(async (write) => {
      while (!deleted) expect([200, 201, 404]).toContain((await write()).status);
      return (await write()).status;
    });
    const elsewhere = (async () => {
      while (!deleted) expect((await two.agent.post("/v1/memories", { content: "Kept" })).status).toBe(201);
    })();
    await eventually(() => expect(two.model.requests.length).toBeGreaterThan(2));
    expect((await one.admin.delete(`/v1/collections/${collection_id}`)).status).toBe(200);
    deleted = true;
    expect(await Promise.all(writing)).toEqual([404, 404, 404, 404]);
    await elsewhere;
    expect(await tablesWith([collection_id], two.settings)).toEqual([]);
  },
);
