import { beforeEach, describe, expect, test } from "vitest";
import { outcomesOf } from "../../src/judge/outcomes/interval.ts";
import { callsReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { GOOD, inspect, propose, setUpPolicy, TRUSTED } from "../support/services.ts";

const gateway = await useGateway();
const { admin, agent } = gateway;
const reporter = await admin.newKey({ principal: "monitor", roles: ["reporter"] });

const EARNING = { ...TRUSTED, minimum_evaluated: 8, minimum_success_lower_bound: 0.65 };
let policies = 0;
let policy_key: string;
beforeEach(() => {
  policy_key = `policy-${++policies}`;
});

const path = (rest = "configuration") => `/v1/learning/policies/${policy_key}/${rest}`;
const setUp = (fields) => setUpPolicy(admin, { policy_key, action: EARNING, ...fields });
const replace = (expected_revision, logs) =>
  admin.send("PUT", path(), { expected_revision, configuration: { actions: { logs } } });
const judge = ({ binding, reply, ...options } = {}) =>
  propose(gateway, reply, { ...options, binding: { policy_key, ...binding } });
const counted = async (options) => (await judge(options)).call.evidence.outcomes.evaluated;
const log = (fields) =>
  reporter.post("/v1/learning/decisions", {
    policy_key,
    chosen_action_key: "logs",
    context: { issue: "slow" },
    ...fields,
  });
const report = (id, success) => reporter.post(`/v1/learning/decisions/${id}/outcomes`, { success });

async function record(count, success, fields) {
  const one = async () => {
    const { decision_id } = (await log(fields)).body;
    expect((await report(decision_id, success)).status).toBe(200);
    return decision_id;
  };
  return Promise.all(Array.from({ length: count }, one));
}

test.each([
  [0, 0, 0],
  [5, 0, 0],
  [1, 1, 0.2065],
  [8, 8, 0.6756],
  [10, 5, 0.2366],
  [20, 20, 0.8389],
  [100, 90, 0.8256],
])("of %i outcomes with %i successes, the Wilson bound is %f", (evaluated, successes, bound) => {
  const failures = evaluated - successes;
  const success_lower_bound = expect.closeTo(bound, 4);
  expect(outcomesOf(evaluated, successes)).toEqual({ evaluated, successes, failures, success_lower_bound });
});

describe("a policy record", () => {
  test("starts with cautious defaults, and is made once", async () => {
    const made = await setUp({ action: { target: "api", risk_tier: null } });
    const defaults = {
      risk_tier: "high",
      autonomy_allowed: false,
      minimum_evaluated: 20,
      minimum_success_lower_bound: 0.8,
    };
    expect(made).toMatchObject({ revision: 1, context_schema: null, configuration: { actions: { logs: defaults } } });
    expect((await admin.get(path())).body).toEqual(made);
    const again = await admin.post(path("setup"), { configuration: made.configuration });
    expect([again.status, again.body.error.code]).toEqual([409, "already_exists"]);
  });

  test("is refused with all its faults", async () => {
    const logs = { risk_tier: "tiny", minimum_evaluated: 201, autonomy: true };
    const { status, body } = await admin.post(path("setup"), { configuration: { actions: { logs } } });
    const fields = body.error.details.map(({ pointer }) => pointer.replace("/configuration/actions/logs/", ""));
    expect([status, fields.sort()]).toEqual([422, ["autonomy", "minimum_evaluated", "risk_tier", "target"]]);
  });

  test("is replaced only at its current revision, keeps its context schema, and applies at once", async () => {
    const context_schema = { version: "1", fields: { issue: {} } };
    await setUp({ context_schema });
    expect((await judge()).call.verdict).toBe("ASK");
    const racing = await Promise.all([replace(1, TRUSTED), replace(1, TRUSTED), replace(7, TRUSTED)]);
    expect(racing.map(({ body }) => body.revision ?? body.error.code).sort()).toEqual([
      2,
      "revision_mismatch",
      "revision_mismatch",
    ]);
    expect((await admin.get(path())).body).toMatchObject({ revision: 2, context_schema });
    expect((await judge()).call.verdict).toBe("ACT");
  });

  test("applies in exactly its collection and end-user scope", async () => {
    const collection_id = (await admin.post("/v1/collections", { name: "support" })).body.id;
    const scope = { collection_id, user_id: "user-123" };
    await setUp({ ...scope, action: TRUSTED });
    expect((await judge(scope)).call.verdict).toBe("ACT");
    for (const other of [{ collection_id }, { user_id: "user-123" }, { collection_id, user_id: "user-456" }]) {
      expect((await judge(other)).codes).toEqual(["policy_not_found"]);
    }
  });

  test("for every end user pools their evidence, and yields to a user's own", async () => {
    await setUp({ user_id: "*" });
    await setUp({ user_id: "user-own" });
    for (const user_id of ["user-1", "user-2", undefined, "user-own"]) await record(1, true, { user_id });
    expect([await counted({ user_id: "user-3" }), await counted(), await counted({ user_id: "user-own" })]).toEqual([
      3, 3, 1,
    ]);
  });

  test("with a star as its target takes any", async () => {
    await setUp({ action: { ...TRUSTED, target: "*", tools: ["inspect_service"] } });
    const reply = callsReply(inspect({ service: "db", operation: "read_logs" }));
    expect((await judge({ reply })).call.verdict).toBe("ACT");
  });
});

describe("an action", () => {
  test("earns ACT from outcomes, loses it after a failure, and regains it when that report is replaced", async () => {
    await setUp();
    await record(7, true);
    await log();
    const short = (await judge()).call;
    expect(short).toMatchObject({ verdict: "ASK", reasons: [{ message: expect.stringContaining("7 of the 8") }] });
    await record(1, true);
    const outcomes = { evaluated: 8, successes: 8, failures: 0, success_lower_bound: expect.closeTo(0.676, 3) };
    expect((await judge()).call).toMatchObject({ verdict: "ACT", evidence: { outcomes } });
    const [failed] = await record(1, false);
    expect((await judge()).call).toMatchObject({ verdict: "ASK", evidence: { outcomes: { failures: 1 } } });
    await report(failed, true);
    expect((await judge()).call).toMatchObject({ verdict: "ACT", evidence: { outcomes: { evaluated: 9 } } });
  });

  test.each([{ risk_tier: "medium" }, { autonomy_allowed: false }])("never earns ACT with %j", async (change) => {
    await setUp({ action: { ...TRUSTED, ...change } });
    await record(2, true);
    expect((await judge()).codes).toEqual(["no_rule_allows"]);
  });

  test("counts only outcomes of its own policy, action, scope and exact context", async () => {
    const configuration = { actions: { logs: EARNING, metrics: EARNING } };
    for (const fields of [{}, { user_id: "user-123" }, { policy_key: "sibling" }])
      await setUp({ configuration, ...fields });
    const context = { issue: "slow", zone: 1 };
    const others = [{ chosen_action_key: "metrics" }, { user_id: "user-123" }, { policy_key: "sibling" }];
    for (const other of [...others, { context: { issue: "slow" } }, { context: { ...context, zone: "1" } }, {}]) {
      await record(1, true, { context, ...other });
    }
    expect(await counted({ binding: { context: { zone: 1, issue: "slow" } } })).toBe(1);
  });

  test("counts the latest 200 by the time of the decision, not of the report", async () => {
    await setUp();
    const oldest = (await log()).body.decision_id;
    await record(1, false);
    await record(199, true);
    await report(oldest, false);
    expect((await judge()).call.evidence.outcomes).toMatchObject({ evaluated: 200, failures: 1 });
    await record(1, true);
    expect((await judge()).call.evidence.outcomes).toMatchObject({ evaluated: 200, failures: 0 });
  });

  test.each([
    [{ description: "Read the logs", minimum_evaluated: 1, tools: ["b", "inspect_service"] }, 2],
    [{ target: "*" }, 0],
    [{ tools: ["inspect_service"] }, 0],
  ])("changed by %j keeps %i of its outcomes, also when changed back", async (change, kept) => {
    const action = { ...EARNING, tools: ["inspect_service", "b"] };
    await setUp({ action });
    await record(1, true);
    const late = (await log()).body.decision_id;
    await replace(1, { ...action, ...change });
    await report(late, true);
    expect(await counted()).toBe(kept);
    await replace(2, action);
    expect(await counted()).toBe(kept);
  });
});

describe("a decision", () => {
  test("must fit its policy", async () => {
    expect((await log()).status).toBe(404);
    await setUp({ context_schema: { fields: { issue: { values: ["down"] } } } });
    const { status, body } = await log({ chosen_action_key: "restart" });
    expect([status, body.error.details.map(({ pointer }) => pointer)]).toEqual([
      422,
      ["/chosen_action_key", "/context/issue"],
    ]);
    expect((await report("dec_none", true)).status).toBe(404);
  });

  test("is logged once for one idempotency key", async () => {
    await setUp();
    const logged = await Promise.all([1, 2, 3].map(() => log({ idempotency_key: "once" })));
    expect(logged.map(({ status, body }) => [status, body])).toEqual(Array(3).fill([201, logged[0].body]));
    expect((await log({ idempotency_key: "once", context: {} })).body.error.code).toBe("idempotency_mismatch");
  });

  test("may be the receipt of a call that left, unless its binding was in doubt", async () => {
    await setUp();
    const evidence = async (args) => {
      const { call } = await judge({ mode: "annotate", reply: callsReply(inspect(args)) });
      return (await report(call.receipt_id, true)).body.is_evidence;
    };
    expect(await evidence(GOOD)).toBe(true);
    expect(await evidence({ service: "db", operation: "read_logs" })).toBe(false);
    expect(await evidence({ service: "api", operation: "restart" })).toBe(false);
    expect(await evidence(`{"operation":"restart",${GOOD.slice(1)}`)).toBe(false);
    expect(await evidence("{")).toBe(false);
    expect(await counted()).toBe(1);
  });

  test("may be the receipt of a held call only once it is released", async () => {
    await setUp();
    const [{ hold_id, receipt_id, call_digest }] = (await judge()).advice.held;
    const approver = await admin.newKey({ principal: "ops-lead", roles: ["approver"] });
    await approver.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
    expect((await report(receipt_id, true)).body.error.code).toBe("invalid_state");
    await agent.post(`/v1/approvals/${hold_id}/redeem`);
    await report(receipt_id, true);
    expect(await counted()).toBe(1);
  });
});
