import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { DEFAULT_BUNDLE, DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { exportOf, judge, newAgent, PROFILES } from "../receipts/export-ledger.ts";
import { countersign } from "../support/command.ts";
import { openGateway, useGateway } from "../support/gateway.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "./build-folder.ts";

const gateway = await useGateway({ rules: { bundle: DEMO_BUNDLE }, profiles: PROFILES });
const refunds = [40, 60, 300, 900].map((amount) => ["issue_refund", { amount }]);
const ids = await judge(await newAgent(gateway), [...refunds, ["issue_refund", "{"], ["get_order", {}]]);
const ledger = await exportOf(gateway.admin);
const fileOf = (text) => join(folderOf({ "ledger.jsonl": text }), "ledger.jsonl");
const env = { COUNTERSIGN_URL: gateway.url, COUNTERSIGN_KEY: gateway.admin.key };

async function diff(rules, ...flags) {
  const { code, stdout, stderr } = await countersign(["policy", "diff", rules, "--json", ...flags], { env });
  return { code, stderr, ...JSON.parse(stdout || "{}") };
}

const demo = readFileSync(packagePath("policies/demo/support.rego"), "utf8");
const changed = (from, to) => folderOf({ "support.rego": demo.replace(from, to) });

test("the same rules change nothing", async () => {
  expect(await diff(DEMO_BUNDLE)).toMatchObject({ code: 0, unchanged: 6, groups: [] });
});

test.skipIf(!program("opa")).each([
  ['"editable": true', 1],
  ['"reuse": {"key": "any", "seconds": 60}', 1],
  ['"reuse": {"key": null, "seconds": 60}', 0],
])("a term that gains %s loosens %d", async (gain, loosened) => {
  expect(await diff(changed('"quorum": 2', `"quorum": 2, ${gain}`))).toMatchObject({ loosened, tightened: 0 });
});

test.skipIf(!program("opa"))(
  "terms that two end users can meet are looser than terms that need one other person",
  async () => {
    const withTerms = (...terms) =>
      folderOf({ "a.rego": rego('ask contains "always"', ...terms.map((term) => `approval contains ${term}`)) });
    const bundle = join(folderOf({}), "rules.tar.gz");
    writeFileSync(bundle, await buildBundle(withTerms('{"quorum": 1}', '{"quorum": 1, "allow_end_user": true}')));
    const other = await openGateway({ rules: { bundle }, profiles: PROFILES });
    onTestFinished(() => other.close());
    await judge(await newAgent(other), [["get_order", {}]]);
    const looser = withTerms('{"quorum": 2, "allow_end_user": true}');
    expect(await diff(looser, "--from", fileOf(await exportOf(other.admin)))).toMatchObject({ code: 1, loosened: 1 });
  },
);

test("changes are grouped, loosened ones first, from a gateway and from a file alike", async () => {
  const report = await diff(DEFAULT_BUNDLE);
  expect(report).toMatchObject({ code: 1, loosened: 2, tightened: 3, unchanged: 1 });
  expect(
    report.groups.map(({ direction, tool, from, to, count }) => [direction, tool, from, to, count].join(" ")),
  ).toEqual([
    "loosened issue_refund ASK ASK 1",
    "loosened issue_refund BLOCK ASK 1",
    "tightened issue_refund ACT ASK 2",
    "tightened get_order ACT ASK 1",
  ]);
  expect(report.groups[2].receipts).toEqual(ids.slice(0, 2));
  expect(await diff(DEFAULT_BUNDLE, "--from", fileOf(ledger))).toEqual(report);
});

test("nothing to replay is no pass", async () => {
  expect(await diff(DEMO_BUNDLE, "--since", "2999-01-01")).toMatchObject({ code: 1, unchanged: 0 });
  const erased = ledger.replace(/"details":".*/g, '"details":null,"input":null}');
  expect(await diff(DEFAULT_BUNDLE, "--from", fileOf(erased))).toMatchObject({ code: 1, erased: 5, loosened: 0 });
});

test("an export that was cut off is refused", async () => {
  const cut = fileOf(ledger.trimEnd().split("\n").slice(0, -2).join("\n"));
  expect(await diff(DEMO_BUNDLE, "--from", cut)).toMatchObject({ code: 1, stderr: expect.stringContaining("cut off") });
});

describe.skipIf(!program("opa"))("a changed folder", () => {
  test.each([
    ["a lower limit", "refund_amount <= 100", "refund_amount <= 50", { code: 0, tightened: 1 }],
    ["a larger quorum", '"quorum": 2', '"quorum": 3', { code: 0, tightened: 1 }],
    ["a smaller quorum", '"quorum": 2', '"quorum": 1', { code: 1, loosened: 1 }],
    ["another group", '"group": "finance"', '"group": "sales"', { code: 1, loosened: 1 }],
    ["a vote for the end user", '"quorum": 2', '"quorum": 2, "allow_end_user": true', { code: 1, loosened: 1 }],
    [
      "a rule that fails",
      '"refunds stop at 500"',
      '"x" if false\nask contains 42',
      { code: 1, unknown: 1, loosened: 0 },
    ],
  ])("with %s", async (_, from, to, expected) => {
    expect(await diff(changed(from, to))).toMatchObject(expected);
  });

  test("that reads a fact which the receipts lack is never called unchanged", async () => {
    const dir = changed(
      "refund_amount > 500",
      'refund_amount > 500\nact contains "asked" if input.last_user_message == "go"',
    );
    const report = await diff(dir);
    expect(report).toMatchObject({ code: 1, unknown: 5, unchanged: 1 });
    expect(report.groups[0].now.message).toBe("the receipt lacks input.last_user_message");
    expect(await diff(dir, "--allow-unknown")).toMatchObject({ code: 0, unknown: 5 });
  });
});
