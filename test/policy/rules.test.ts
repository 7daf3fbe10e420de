import { afterAll, describe, expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { packagePath } from "../../src/base/package.ts";
import { Sandbox } from "../../src/base/sandbox/sandbox.ts";
import { Rules } from "../../src/policy/rules.ts";
import { DEFAULT_BUNDLE, DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { bundleAt, textOf } from "./inputs.ts";

const start = (budgetMs) =>
  new Sandbox({ entry: packagePath("test/policy/worker.mjs"), budgetMs, log: createLog("silent") });
const sandbox = start(20_000);
const rules = new Rules(sandbox);
afterAll(() => sandbox.close());

const [base, demo, faulty] = [DEFAULT_BUNDLE, DEMO_BUNDLE, fixtureBundle("faulty")].map(bundleAt);
const judge = (bundle, ...parts) => rules.evaluate(bundle, textOf(...parts), "lane");
const filled = (ruling) => Object.keys(ruling).filter((set) => ruling[set].length > 0);

describe("the base", () => {
  const action = { risk_tier: "low", autonomy_allowed: true, minimum_evaluated: 8, minimum_success_lower_bound: 0.6 };
  const outcomes = { evaluated: 8, successes: 8, failures: 0, success_lower_bound: 0.6755924 };

  test("gives ACT from evidence", async () => {
    const { act } = await judge(base, "logs", {}, { action, outcomes });
    expect(act).toEqual([{ code: "autonomy_earned", message: expect.stringContaining("8 of its 8") }]);
  });

  test.each([
    [{ risk_tier: "high" }, "risk is high, not low"],
    [{ autonomy_allowed: false }, "does not allow autonomy"],
    [{ minimum_evaluated: 9 }, "has 8 of the 9 outcomes"],
    [{ minimum_success_lower_bound: 0.8 }, "is 0.675, under the 0.8"],
  ])("says what an action with %j lacks", async (change, words) => {
    const ruling = await judge(base, "logs", {}, { action: { ...action, ...change }, outcomes });
    expect(filled(ruling)).toEqual(["ask"]);
    expect(ruling.ask).toEqual([{ code: "no_rule_allows", message: expect.stringContaining(words) }]);
  });

  test("does not stand in the way of a team's act rule", async () => {
    expect(filled(await judge(demo, "get_order", {}, { action }))).toEqual(["act"]);
  });

  test.each(["act", "ask", "block"])("applies a profile's verdict of %s", async (verdict) => {
    expect(filled(await judge(base, "logs", {}, { binding: { source: "profile", verdict } }))).toEqual([verdict]);
  });
});

test.each([
  ["get_order", {}, ["act"]],
  ["issue_refund", { amount: 100 }, ["act"]],
  ["issue_refund", { amount: -5 }, []],
  ["issue_refund", { amount: 500 }, ["ask", "approval"]],
  ["issue_refund", { amount: 500.01 }, ["block", "ask", "approval"]],
  ["issue_refund", { amount: "5" }, ["block"]],
  ["issue_refund", { amount: null }, ["block"]],
  ["issue_refund", {}, ["block"]],
  ["delete_account", {}, ["block"]],
])("the demo judges %s %j", async (name, args, sets) => {
  expect(filled(await judge(demo, name, args))).toEqual(sets);
});

test("numbers are compared as written", async () => {
  const text = textOf("issue_refund", { amount: "N" }).replace('"N"', "500.00000000000000000001");
  expect((await rules.evaluate(demo, text, "lane")).block).toHaveLength(1);
});

describe("failing rules", () => {
  test.each([
    ["throwing", /the rules failed: .*conflict/],
    ["greedy", /out of memory/],
    ["malformed", /ask holds 42/],
    ["malformed_term", /approval holds/],
  ])("%s is an error, and the next call is judged", async (name, message) => {
    expect((await judge(faulty, name)).errors).toEqual([expect.stringMatching(message)]);
    expect(filled(await judge(faulty, "fine"))).toEqual(["act"]);
  });

  test("a malformed block still blocks", async () => {
    expect((await judge(faulty, "malformed_block")).block).toHaveLength(1);
  });

  test("input that is not JSON is an error", async () => {
    expect(filled(await rules.evaluate(faulty, "{", "lane"))).toEqual(["errors"]);
  });

  test("an endless rule runs out of time, and the next call is judged", async () => {
    const hurried = start(300);
    const quick = new Rules(hurried);
    const [endless, fine] = await Promise.all(
      ["endless", "fine"].map((name) => quick.evaluate(faulty, textOf(name), "a")),
    );
    await hurried.close();
    expect(endless.errors).toEqual([expect.stringContaining("limits.judge_ms")]);
    expect(filled(fine)).toEqual(["act"]);
  });

  test("calls are still judged after 2,000 throws", async () => {
    const thrown = await Promise.all(Array.from({ length: 2000 }, () => judge(faulty, "throwing")));
    expect(new Set(thrown.map(({ errors }) => errors[0])).size).toBe(1);
    expect(filled(await judge(faulty, "fine"))).toEqual(["act"]);
  });
});

test("more bundles than are kept can be in use at once", async () => {
  const many = Array.from({ length: 20 }, (_, index) => ({ ...(index % 2 ? demo : base), digest: `copy-${index}` }));
  const rulings = await Promise.all([...many, ...many].map((bundle) => judge(bundle, "get_order")));
  expect(rulings.map(filled)).toEqual([...many, ...many].map((_, index) => (index % 2 ? ["act"] : [])));
});
