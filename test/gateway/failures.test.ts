import { sql } from "drizzle-orm";
import { decodeJwt } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { openDatabase } from "../../src/store/database.ts";
import { callReply, callsReply, messageReply, toolCall } from "../../src/testing/script.ts";
import { proxyTo } from "../store/proxy.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { freshPostgres } from "../support/database.ts";
import { openGateway, useGateway } from "../support/gateway.ts";
import { postgresUrl } from "../support/needs.ts";
import { BINDING, GOOD, governed, inspect, propose, setUpPolicy, tool } from "../support/services.ts";

// These rules allow every call, so only a failure can keep one from ACT.
const rules = { bundle: fixtureBundle("faulty") };
const gateway = await useGateway({ rules, profiles: { desk: { bindings: { "*": { policy_key: "desk" } } } } });
const { admin, agent, model } = gateway;
const enforced = await admin.newKey({ principal: "desk", roles: ["agent"], profile: "desk" });
await setUpPolicy(admin);

const binding = (name, parameters) => ({
  tools: [tool(name, parameters)],
  tool_advice: { bindings: { [name]: BINDING } },
});
const expectNormalService = async (at = gateway) => expect((await propose(at)).call.verdict).toBe("ACT");

function expectNoCall({ status, text, body }, expected) {
  expect([status, body.error?.code]).toEqual(expected);
  expect(text).not.toContain("read_logs");
}

describe("a rule", () => {
  test.each([
    ["throwing", "ASK", "blocked"],
    ["endless", "ASK", "pending"],
    ["greedy", "ASK", expect.any(String)],
    ["malformed", "ASK", "blocked"],
    ["malformed_term", "ASK", "blocked"],
    ["malformed_block", "BLOCK", "blocked"],
  ])("that is %s gives %s and lets no call leave, and the next request is served", async (name, verdict, status) => {
    const { advice, call, codes, message } = await propose(gateway, callReply(name, GOOD), binding(name));
    expect([call.verdict, codes.at(-1), message.tool_calls]).toEqual([verdict, "advice_error", undefined]);
    // Only a failure that a retry may clear is worth an approver's time. Memory or time may run out first.
    expect(advice.held[0].status).toEqual(status);
    model.reply(callReply(name, GOOD));
    const { body } = await enforced.chat({ tools: [tool(name)] });
    expect(body.choices[0].message).toEqual({ role: "assistant", content: expect.stringContaining("withheld") });
    await expectNormalService();
  });

  test("that never ends costs only its own call", async () => {
    const options = {
      tools: [tool("endless"), tool("other")],
      tool_advice: { bindings: { endless: BINDING, other: BINDING } },
    };
    const reply = callsReply(...["other", "endless", "other"].map((name) => toolCall(name, GOOD)));
    const { advice } = await propose(gateway, reply, options);
    expect(advice.calls.map(({ verdict }) => verdict)).toEqual(["ACT", "ASK", "ACT"]);
  });

  test("that has thrown 2,000 times leaves the next request unharmed", async () => {
    const reply = callsReply(...Array.from({ length: 250 }, () => toolCall("throwing", GOOD)));
    for (let round = 0; round < 8; round++) {
      const { advice, message } = await propose(gateway, reply, binding("throwing"));
      expect(advice.calls.map(({ verdict }) => verdict)).toEqual(Array(250).fill("ASK"));
      expect(message).not.toHaveProperty("tool_calls");
    }
    await expectNormalService();
  });
});

test("a schema whose pattern never ends costs one call, which is not ACT", async () => {
  const parameters = { properties: { service: { pattern: "^(?=a)(a+)+\\1$" } } };
  const reply = callReply("other", { service: `${"a".repeat(64)}!`, operation: "read_logs" });
  const { advice, codes } = await propose(gateway, reply, binding("other", parameters));
  expect([codes, advice.held[0].status]).toEqual([expect.arrayContaining(["advice_error"]), "pending"]);
  await expectNormalService();
});

describe("a malformed upstream reply is a 502 with no call, and the next request is served", () => {
  const { completion } = callsReply(inspect());
  const whole = JSON.stringify(completion);
  test.each([
    ["an empty body", { body: "" }],
    ["a web page", { body: "<html>Bad gateway</html>" }],
    ["cut JSON", { body: whole.slice(0, -2) }],
    ["a dropped connection", { body: whole.slice(0, -2), end: "reset" }],
    ["a list", { body: `[${whole}]` }],
    ["no choices", { completion: { choices: [] } }],
    ["a choice that is null", { completion: { choices: [...completion.choices, null] } }],
    ["an error beside a call", { completion: { ...completion, error: { message: "busy" } } }],
    ["calls that are no list", messageReply({ tool_calls: inspect() })],
    ["a call that is text", callsReply(inspect(), GOOD)],
    ["calls outside the message", messageReply({ content: "Hi" }, { tool_calls: [inspect()] })],
    ["calls under another spelling", messageReply({ content: "Hi", toolCalls: [inspect()] })],
    ["repeated choices", { body: `${whole.slice(0, -1)},"choices":[{"message":{"content":"Hi"}}]}` }],
  ])("%s", async (_name, reply) => {
    model.reply(reply);
    expectNoCall(await agent.chat(governed()), [502, "upstream_failed"]);
    await expectNormalService();
  });
});

describe("a database", () => {
  const FAULTS = [
    `create function fail() returns boolean language plpgsql stable as $$ begin raise exception 'the disk is full'; end $$`,
    `create function refuse() returns trigger language plpgsql as $$ begin perform fail(); return new; end $$`,
    `create trigger refuse after insert on ledger for each row when (new.tool = 'unrecorded') execute function refuse()`,
    `create trigger refuse after insert on holds for each row when (new.principal = 'unheld') execute function refuse()`,
    `alter table outcomes rename to lost_outcomes`,
  ];
  const noMemory = { features: { memory: false } };
  const receiptsOf = async (query) => (await admin.get(`/v1/receipts?${query}`)).body.items;
  const enforcedCall = (name, options) =>
    model.reply(callReply(name, GOOD)) && enforced.chat({ tools: [tool(name)], ...noMemory, ...options });
  const expectCallToLeave = async () =>
    expect((await enforcedCall("other")).body.choices[0].message.tool_calls).toHaveLength(1);

  beforeAll(() =>
    gateway.restart({}, async () => {
      const { database_url: url, data_dir: dataDir } = gateway.settings;
      const database = await openDatabase({ url, dataDir, log: createLog("silent") });
      for (const statement of FAULTS) await database.db.execute(sql.raw(statement));
      await database.close();
    }),
  );

  test("that cannot commit a receipt gives a 503 with no call, in every mode", async () => {
    for (const mode of ["hold", "annotate"]) {
      const { tools, tool_advice } = binding("unrecorded");
      model.reply(callReply("unrecorded", GOOD));
      expectNoCall(await agent.chat({ tools, tool_advice: { ...tool_advice, mode }, ...noMemory }), [
        503,
        "store_unavailable",
      ]);
    }
    expectNoCall(await enforcedCall("unrecorded"), [503, "store_unavailable"]);
    const streamed = await enforcedCall("unrecorded", { stream: true });
    expect(streamed.text).toContain("store_unavailable");
    expect(streamed.text).not.toMatch(/tool_calls|unrecorded/);
    expect(await receiptsOf("tool=unrecorded")).toEqual([]);

    await expectCallToLeave();
    expect(decodeJwt((await receiptsOf("limit=1"))[0].jws)).toMatchObject({ seq: 1, prev: null });
    expect(gateway.logs.join("")).toContain("the disk is full");
    expect(gateway.logs.join("")).not.toContain("read_logs");
  });

  test("that cannot commit a hold keeps neither its receipt nor a reply to replay", async () => {
    const unheld = await admin.newKey({ principal: "unheld", roles: ["agent"] });
    const send = () => unheld.chat(governed(noMemory), { headers: { "idempotency-key": "one" } });
    model.reply(callsReply(inspect()), "Fine.");
    expectNoCall(await send(), [503, "store_unavailable"]);
    expect(await receiptsOf("principal=unheld")).toEqual([]);
    expect((await send()).body.choices[0].message.content).toBe("Fine.");
  });

  test("that cannot give the evidence makes an ASK, which still shows the call's other doubts", async () => {
    const { advice, call, codes } = await propose(gateway, undefined, noMemory);
    expect(advice.held[0].status).toBe("pending");
    expect([call.verdict, call.withheld, codes]).toEqual(["ASK", true, ["advice_error"]]);
    const stray = callsReply(inspect({ service: "api", operation: "restart" }));
    expect((await propose(gateway, stray, noMemory)).codes).toEqual(["argument_mismatch", "advice_error"]);
    await expectCallToLeave();
  });

  test.skipIf(!postgresUrl())("that goes away during generation gives a 503, and service resumes with it", async () => {
    const store = await freshPostgres();
    const proxy = await proxyTo(store.url, 5432);
    const cut = await openGateway({ rules, database_url: proxy.url });
    try {
      await setUpPolicy(cut.admin);
      cut.model.reply(() => {
        proxy.stop();
        return callsReply(inspect());
      });
      expectNoCall(await cut.agent.chat(governed({ mode: "annotate" })), [503, "store_unavailable"]);
      const health = (kind) => cut.agent.get(`/v1/health/${kind}`).then(({ status }) => status);
      expect([await health("live"), await health("ready")]).toEqual([200, 503]);
      proxy.resume();
      await expectNormalService(cut);
    } finally {
      await cut.close();
      proxy.close();
      await store.remove();
    }
  });
});
