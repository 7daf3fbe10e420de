// The commands here are only judged. None is ever run.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { buildBundle } from "../../src/workbench/build.ts";
import { checkInvariants } from "../../src/workbench/check/check.ts";
import { exportOf, newAgent, PROFILES } from "../receipts/export-ledger.ts";
import { countersign } from "../support/command.ts";
import { openGateway } from "../support/gateway.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "../workbench/build-folder.ts";

const ALLOW_ALL = 'act contains "anything" if input.call.name != ""';
const RULES = rego(
  "import data.lib",
  ALLOW_ALL,
  'block contains "no downloads" if { some command in lib.shell_commands; command.program == "curl" }',
  'ask contains "a deletion" if { some file in lib.patch_files; file.action == "delete" }',
  'block contains "no cards" if { some secret in lib.secrets_found; secret.kind == "card_number" }',
  'block contains "no payroll" if lib.sql_uses("payroll")',
);
const PARSERS = {
  shell: { run: ["command", "steps[]"] },
  patch: { "*": ["patch"] },
  sql: { edit: ["query"] },
  secrets: { edit: ["*"] },
};
const TOOLS = JSON.stringify([
  { name: "run", inputSchema: { type: "object", properties: { command: { type: "string" } } } },
]);

const policyOf = (parsers, rules = RULES, files = {}) =>
  folderOf({ "policy.rego": rules, "data.json": JSON.stringify({ parsers }), ...files });

const CALLS = [
  ["ACT", "rule_act", "run", { command: "echo curl" }],
  ["BLOCK", "rule_block", "run", { command: `cd a && env X=1 bash -c 'c"ur"l b'` }],
  ["BLOCK", "rule_block", "run", { steps: ["ls", "curl $URL"] }],
  ["ASK", "parse_incomplete", "run", { command: "$PROGRAM" }],
  ["ASK", "parse_incomplete", "run", { command: 7 }],
  ["ASK", "rule_ask", "edit", { patch: "*** Begin Patch\n*** Delete File: a\n*** End Patch" }],
  ["ACT", "rule_act", "note", { command: "curl a" }],
  ["BLOCK", "rule_block", "edit", { query: "SELECT * FROM hr.Payroll" }],
  ["BLOCK", "rule_block", "edit", { rows: [{ note: "card 4111 1111 1111 1111" }] }],
];

describe.skipIf(!program("opa"))("parsed arguments", { timeout: 60_000 }, () => {
  const dir = folderOf({});
  const [bundle, shadow_bundle, ledger, keys] = ["a.tar.gz", "b.tar.gz", "ledger.jsonl", "keys.json"].map((name) =>
    join(dir, name),
  );
  let gateway = null;
  let judged = [];

  beforeAll(async () => {
    writeFileSync(bundle, await buildBundle(policyOf(PARSERS)));
    // It parses the command of `note`, and not those of `run`.
    writeFileSync(shadow_bundle, await buildBundle(policyOf({ ...PARSERS, shell: { note: ["command"] } })));
    gateway = await openGateway({ rules: { bundle, shadow_bundle }, profiles: PROFILES, limits: { judge_ms: 10_000 } });
    const tools = ["run", "edit", "note"].map((name) => ({ function: { name } }));
    const tool_calls = CALLS.map(([, , name, args], at) => ({ id: `c${at}`, function: { name, arguments: args } }));
    judged = (await (await newAgent(gateway)).post("/v1/tool-calls/assess", { tools, tool_calls })).body.calls;
    writeFileSync(ledger, await exportOf(gateway.admin));
    writeFileSync(keys, (await gateway.admin.get("/.well-known/jwks.json")).text);
  }, 60_000);
  afterAll(() => gateway?.close());

  test("rules judge what a command runs, and no rule can allow what is unknown", () => {
    expect(judged.map(({ verdict, reasons }) => [verdict, reasons[0].code])).toEqual(
      CALLS.map((one) => one.slice(0, 2)),
    );
    expect(judged[3].reasons[0].message).toBe('command: "$PROGRAM" is known only at run time');
  });

  test("receipts keep the result, and reproduce their verdicts", async () => {
    const lines = (await exportOf(gateway.admin)).trim().split("\n");
    const inputs = lines.flatMap((line) => JSON.parse(JSON.parse(line).input ?? "[]"));
    expect(inputs.find(({ call }) => call.arguments.steps).parsed.shell["steps[1]"].commands).toMatchObject([
      { words: ["curl", "$URL"] },
    ]);
    expect(inputs.find(({ call }) => call.name === "note")).not.toHaveProperty("parsed");
    const { code, stdout } = await countersign(["receipts", "verify", ledger, "--jwks", keys]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/reproduced +9 verdicts/)]);
  });

  test("a shadow bundle and a diff parse the arguments that the candidate names", async () => {
    const shadow = async () => (await gateway.admin.get("/v1/rules")).body.shadow_report;
    await expect.poll(shadow, { timeout: 30_000 }).toMatchObject({ compared: 9 });
    expect((await shadow()).differences).toEqual({ "BLOCK to ACT": 2, "ASK to ACT": 2, "ACT to BLOCK": 1 });
    const { stdout } = await countersign(["policy", "diff", shadow_bundle, "--from", ledger, "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({ loosened: 4, tightened: 1, unchanged: 4, unknown: 0 });
  });

  test("invariants can read them", async () => {
    const invariants = `package invariants
import data.lib
violation contains "ran more" if { input.verdict == "ACT"; lib.shell_commands != []; not lib.shell_only({"ls"}) }`;
    const folder = policyOf(PARSERS, RULES, { "invariants.rego": invariants, "tools.json": TOOLS });
    const reports = [];
    for await (const report of checkInvariants(folder, { seed: 1, runs: 100 })) reports.push(report);
    expect(JSON.stringify(reports)).toContain("ran more");
  });

  test.each([
    ["an unknown parser", { bash: {} }, RULES, "/parsers/bash: is not a known field; use shell, patch"],
    ["a name for a list", { shell: { run: "command" } }, RULES, "must be a list of argument names"],
    [
      "a helper with no parser",
      { patch: PARSERS.patch },
      RULES,
      "policy.rego:4: data.lib.shell_commands has nothing to read",
    ],
    ["an argument that the tool lacks", { shell: { run: ["cmd"] } }, RULES, "names cmd, but the tool has command"],
    ["a read of another argument", PARSERS, rego('ask contains "a" if input.parsed.shell.cmd'), "cmd is never parsed"],
    [
      "a field that commands lack",
      PARSERS,
      rego('ask contains "a" if input.parsed.shell.command.commands[_].name'),
      "does not exist",
    ],
  ])("a build refuses %s", async (_name, parsers, rules, message) => {
    await expect(buildBundle(policyOf(parsers, rules, { "tools.json": TOOLS }))).rejects.toThrow(message);
  });
});
