import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { toolCall } from "../../src/testing/index.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { runTests } from "../../src/workbench/test/run.ts";
import { countersign, runCommand } from "../support/command.ts";
import { openGateway } from "../support/gateway.ts";
import { program } from "../support/needs.ts";
import { folderOf } from "./build-folder.ts";

const rules = ({ limit = 1000, window = 3600, amount = 'lib.argument("amount")' } = {}) => `package countersign
import data.lib
act contains "routine" if input.call.name == "refund"
budget contains {"name": "refunds", "key": "all", "amount": ${amount}, "limit": ${limit}, "window_seconds": ${window}} if {
	input.call.name == "refund"
}
`;
const parameters = { type: "object", properties: { amount: { type: "number", minimum: 0 } }, required: ["amount"] };
const tools = [{ type: "function", function: { name: "refund", parameters } }];

describe.skipIf(!program("opa"))("budgets in the policy tools", { timeout: 120_000 }, () => {
  test("a case states what is used, and the charges that it expects", async () => {
    const call = "call: { name: refund, arguments: { amount: 100.5 } }";
    const cases = `cases:
      - { name: fits, ${call}, used: { refunds: 899.5 }, expect: ACT, charges: [{ name: refunds, amount: 100.5 }] }
      - { name: over, ${call}, used: { refunds: 899.51 }, expect: ASK, reasons: [over_budget] }
      - { name: wrong, ${call}, expect: ACT, charges: [{ name: refunds, key: each }] }`;
    const { results } = await runTests(folderOf({ "rules.rego": rules(), "a.cases.yaml": cases }));
    expect(results.map(({ failures }) => failures)).toEqual([
      [],
      [],
      [expect.stringContaining("expected the charges")],
    ]);
  });

  test("a build refuses a charge that a missing argument would remove", async () => {
    const folder = folderOf({ "rules.rego": rules({ amount: "input.call.arguments.amount" }) });
    await expect(buildBundle(folder)).rejects.toThrow(/the charge reads input.call.arguments.amount/);
  });

  test("eval shows the charge, and check gives it to invariants", async () => {
    const invariants = `package invariants
violation contains "charged too little" if {
	input.verdict == "ACT"
	sum([charge.amount | some charge in input.budgets]) < input.call.arguments.amount - 0.001
}`;
    const files = { "invariants.rego": invariants, "tools.json": JSON.stringify(tools) };
    const check = (folder) =>
      countersign(["policy", "check", folder, "--runs", "100", "--seed", "1", "--trust-schemas"]);
    const sound = folderOf({ ...files, "rules.rego": rules() });
    const { stdout } = await countersign(["policy", "eval", sound, "refund", '{"amount": 1001}']);
    expect(stdout).toMatch(/verdict +ASK.*0 of 1000 used in 1 hour, and this call adds 1001/s);
    expect(await check(sound)).toMatchObject({ code: 0 });
    expect((await check(folderOf({ ...files, "rules.rego": rules({ amount: "1" }) }))).stdout).toContain("too little");
  });

  test("diff replays the usage that each receipt saw", async () => {
    const folder = folderOf({ "rules.rego": rules() });
    const [bundle, file] = [join(folderOf({}), "rules.tar.gz"), join(folderOf({}), "export.jsonl")];
    writeFileSync(bundle, await buildBundle(folder));
    const profiles = { desk: { bindings: { "*": {} } } };
    const gateway = await openGateway({ rules: { bundle }, profiles, limits: { judge_ms: 5000 } });
    try {
      const agent = await gateway.admin.newKey({ principal: "bot", roles: ["agent"], profile: "desk" });
      const body = { tools, tool_calls: [toolCall("refund", { amount: 400 })] };
      for (const _ of [1, 2, 3]) await agent.post("/v1/tool-calls/assess", body);
      writeFileSync(file, (await runCommand(gateway, gateway.admin, "receipts", "export")).stdout);
    } finally {
      await gateway.close();
    }
    const diff = async (path) =>
      JSON.parse((await countersign(["policy", "diff", path, "--from", file, "--json"])).stdout);
    const changed = (change) => diff(folderOf({ "rules.rego": rules(change) }));
    expect(await diff(bundle)).toMatchObject({ passed: true, unchanged: 3 });
    expect(await changed({ limit: 1200 })).toMatchObject({ loosened: 1, unchanged: 2 });
    expect(await changed({ limit: 500 })).toMatchObject({ tightened: 1, unchanged: 2 });
    // The held call may or may not fit a shorter window. It fails the diff, and the report says what is not known.
    const unspent = { message: expect.stringContaining('if the budget "refunds" has room') };
    expect(await changed({ window: 60 })).toMatchObject({ unknown: 2, loosened: 1, groups: [{ now: unspent }, {}] });
    // Other terms that ask for the same do not hide that the usage is unknown.
    const restated = `${rules({ window: 60, limit: 100 })}approval contains {"quorum": 1, "editable": false} if true`;
    expect(await diff(folderOf({ "rules.rego": restated }))).toMatchObject({ tightened: 2, unknown: 1, unchanged: 0 });
  });
});
