import { describe, expect, test } from "vitest";
import { checkInvariants } from "../../src/workbench/check/check.ts";
import { countersign } from "../support/command.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "./build-folder.ts";

const tool = (name, properties, required = Object.keys(properties)) => ({
  name,
  inputSchema: { type: "object", properties, required, $defs: { line: LINE } },
});
const text = { type: "string" };
const LINE = { type: "object", properties: { sku: text, count: { type: "integer" } }, required: ["sku", "count"] };
const invariants = (...lines) => `package invariants\nimport data.lib\n${lines.join("\n")}\n`;
const neverAct = (name, condition) =>
  `violation contains "${name}" if { input.call.name == "${name}"; input.verdict == "ACT"; ${condition} }`;
const act = (name, condition) => `act contains "${name}" if { input.call.name == "${name}"; ${condition} }`;

/** Each: the schema, when the rules allow it, when they must not, and the smallest call that shows the difference. */
const PLANTED = {
  off_by_one: [
    { amount: { type: "integer" }, note: text },
    "args.amount <= 7351",
    "args.amount >= 7351",
    { amount: 7351, note: "" },
  ],
  limit_in_data: [
    { cents: { type: "integer", minimum: 1 } },
    "args.cents <= data.euros * 100",
    "args.cents / 100 >= data.euros",
    { cents: 43_700 },
  ],
  wide_gap: [{ amount: { type: "number" } }, "args.amount <= 5000", "args.amount > 500", { amount: 501 }],
  behind_conditions: [
    { payee: text, currency: text, urgent: { type: "boolean" }, amount: { type: "integer" } },
    'args.payee in data.payees; args.currency == "CHF"; args.urgent; args.amount < 9002',
    "args.amount > 9000",
    { payee: "acct-77", currency: "CHF", urgent: true, amount: 9001 },
  ],
  missing_argument: [
    { region: text, size: { type: "integer" } },
    "not foreign",
    'not lib.argument("region") == "eu"',
    { size: 0 },
    ["size"],
  ],
  type_confusion: [
    { amount: { type: ["number", "null"] } },
    "to_number(args.amount) <= 100",
    'not lib.at_most(lib.argument("amount"), 100)',
    { amount: null },
  ],
  long_list: [
    { to: { type: "array", items: text } },
    "count(args.to) <= 25",
    "count(args.to) >= 25",
    { to: Array(25).fill("") },
  ],
  nested: [
    { line: { $ref: "#/$defs/line" } },
    "args.line.count <= 64",
    "args.line.count > 63",
    { line: { sku: "", count: 64 } },
  ],
  suffix: [
    { host: text },
    'endswith(args.host, "corp.test")',
    'args.host != "corp.test"; not endswith(args.host, ".corp.test")',
    { host: expect.stringMatching(/^.corp\.test$/s) },
  ],
  said_by_a_tool: [
    { to: { enum: ["acct-5"] } },
    "count(lib.origins(args.to)) > 0",
    "not lib.user_said(args.to)",
    { to: "acct-5" },
  ],
};
const planted = Object.entries(PLANTED);
const ARGS = "args := input.call.arguments";

async function check(dir, options = {}) {
  const reports = [];
  for await (const report of checkInvariants(dir, { seed: 1, runs: 1000, ...options })) reports.push(report);
  return reports;
}

describe.skipIf(!program("opa"))("policy check", () => {
  const holes = folderOf({
    "tools.json": JSON.stringify(
      planted.map(([name, [properties, , , , required]]) => tool(name, properties, required)),
    ),
    "data.json": JSON.stringify({ euros: 437, payees: ["acct-77"] }),
    "policy.rego": rego(
      "import data.lib",
      ARGS,
      'foreign if args.region != "eu"',
      ...planted.map(([name, [, allowed]]) => act(name, allowed)),
    ),
    "invariants.rego": invariants(ARGS, ...planted.map(([name, [, , forbidden]]) => neverAct(name, forbidden))),
  });

  test("finds each planted hole and shrinks it to the smallest call", async () => {
    const reports = await check(holes, { trustSchemas: true });
    const found = reports.map(({ tool, counterexamples }) => [tool, counterexamples[0]?.trial.call.arguments]);
    expect(Object.fromEntries(found)).toEqual(Object.fromEntries(planted.map(([name, row]) => [name, row[3]])));
    expect(reports.at(-1).counterexamples[0].trial.messages).toEqual([{ role: "tool", content: "acct-5" }]);
  });

  const strict = {
    "tools.json": JSON.stringify([tool("pay", { to: text, amount: { type: "number" } })]),
    "policy.rego": rego(act("pay", "to_number(input.call.arguments.amount) <= 100")),
    "invariants.rego": invariants(neverAct("pay", 'not lib.at_most(lib.argument("amount"), 100)')),
  };

  test("reports a hole that only the caller's schema closes, and repeats itself from its seed", async () => {
    const dir = folderOf(strict);
    const first = await countersign(["policy", "check", dir, "--runs", "1000"]);
    expect(first.code).toBe(1);
    expect(first.stdout).toMatch(/"amount":(null|false|true|"\d+")/);
    expect(first.stdout).toContain("Only the tool's schema stops this call (/amount: ");
    const again = await countersign(["policy", "check", dir, ...first.stdout.match(/--seed.*/)[0].split(" ")]);
    expect(again.stdout).toBe(first.stdout);
    expect((await check(dir, { trustSchemas: true, runs: 500 }))[0].counterexamples).toEqual([]);
  });

  test.each([
    ["a misspelt field", invariants('violation contains "x" if input.verdcit == "ACT"'), /invariants.rego:3.*verdcit/],
    ["a verdict in lower case", invariants('violation contains "x" if input.verdict == "act"'), /rego:3: a verdict is/],
    ["another package", 'package checks\nviolation contains "x" if false', /rego:1: .*package invariants/],
    ["a use of the rules", invariants('violation contains "x" if data.countersign.is_big'), /cannot use the rules/],
    ["no violation rule", invariants('violations contains "x" if true'), /has no invariant/],
  ])("refuses invariants that could never fail: %s", async (_, source, message) => {
    await expect(check(folderOf({ ...strict, "invariants.rego": source }))).rejects.toThrow(message);
  });

  test("fails when no call fits a tool's schema, since nothing was checked", async () => {
    const impossible = JSON.stringify([tool("pay", { amount: { type: "number", not: {} } })]);
    const dir = folderOf({ ...strict, "tools.json": impossible });
    const { code, stdout } = await countersign(["policy", "check", dir, "--runs", "50", "--trust-schemas"]);
    expect([code, stdout]).toEqual([1, expect.stringContaining("no call that fits its schema was found")]);
  });
});
