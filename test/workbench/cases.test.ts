import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { readCases } from "../../src/workbench/test/cases.ts";
import { runTests } from "../../src/workbench/test/run.ts";
import { readTools } from "../../src/workbench/tools.ts";
import { countersign } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "./build-folder.ts";

const schema = { type: "object", properties: { id: { type: "string", pattern: "^A\\d+$" } }, required: ["id"] };
const MCP = {
  jsonrpc: "2.0",
  result: {
    tools: [
      { name: "read_note", inputSchema: schema, annotations: { readOnlyHint: true, openWorldHint: false } },
      { name: "get_page", inputSchema: schema, annotations: { readOnlyHint: true } },
      { name: "ping" },
    ],
  },
};
const fileOf = (name, content) => join(folderOf({ [name]: content }), name);
const asWindowsSaves = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

describe("files", () => {
  test.each([
    ["OpenAI's list", [{ type: "function", function: { name: "a", parameters: schema } }]],
    ["a request", { model: "m", tools: [{ type: "function", name: "a", parameters: schema }] }],
    ["MCP's list", { tools: [{ name: "a", inputSchema: schema }] }],
  ])("tools are read from %s, also with a BOM, tabs and CRLF", (_, tools) => {
    const read = readTools(fileOf("my tools.json", asWindowsSaves(JSON.stringify(tools, null, "\t"))));
    expect(read).toEqual([{ name: "a", parameters: schema, annotations: {} }]);
  });

  test.each([
    ["{}", /must hold a list of tools/],
    ['[{"name": "a"},\n {"name": "a"}]', /:2:2: 1 repeats the name a/],
    ['[{"name": "a", "inputSchema": {"type": "text"}}]', /0.inputSchema.type/],
    ['[{"name": "a", "params": {"properties": {}}}]', /0.params would be ignored; put the schema under parameters/],
  ])("a faulty tool file is refused: %s", (text, message) => {
    expect(() => readTools(fileOf("tools.json", text))).toThrow(message);
  });

  test("cases read the same with a BOM and CRLF", () => {
    const text =
      "cases:\n  - name: a\n    call:\n      name: t\n      arguments:\n        body: |\n          x\n          y\n    expect: ACT\n";
    const [one] = readCases(folderOf({ "my a.cases.yaml": asWindowsSaves(text) }));
    expect(one.call.arguments).toEqual({ body: "x\ny\n" });
  });

  test("a case is refused where YAML would take an account for a number", () => {
    const dir = folderOf({ "a.cases.yaml": "cases: [{name: a, call: {name: t, arguments: {to: 0012}}, expect: ACT}]" });
    expect(() => readCases(dir)).toThrow(/a.cases.yaml:1:51: 0012 would be read as 12; put quotes/);
  });

  test("a misspelt field of a case is refused with its line", () => {
    const dir = folderOf({
      "a.cases.yaml": "cases:\n  - name: a\n    call: {name: t}\n    expect: ACT\n    reason: [x]\n",
    });
    expect(() => readCases(dir)).toThrow(/a.cases.yaml:5:5: cases.0.reason is not a known field/);
  });
});

describe("policy init", () => {
  test.skipIf(!program("opa"))("copies a pack with its folders, and lists the packs for a wrong name", async () => {
    const dir = folderOf({});
    const init = (...options) => countersign(["policy", "init", dir, "--pack", ...options]);
    expect((await init("../lib")).stderr).toMatch(/no pack "..\/lib". Use one of airline, .*sql/);
    expect((await init("sql", "--tools", "tools.json")).stderr).toContain("cannot be used with");
    expect((await init("sql")).code).toBe(0);
    expect((await countersign(["policy", "check", dir, "--runs", "50"])).code).toBe(0);
  });

  test("writes nothing into a folder that has one of its files", async () => {
    const dir = folderOf({ "data.json": "mine" });
    const { code, stderr } = await countersign(["policy", "init", dir]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("already has")]);
    expect([readdirSync(dir), readFileSync(join(dir, "data.json"), "utf8")]).toEqual([["data.json"], "mine"]);
  });

  test.skipIf(!program("opa"))("makes a starter from tools that passes, and allows only harmless ones", async () => {
    const dir = folderOf({ "tools.json": JSON.stringify(MCP) });
    expect((await countersign(["policy", "init", dir, "--tools", join(dir, "tools.json")])).code).toBe(0);
    expect(JSON.parse(readFileSync(join(dir, "data.json"), "utf8")).tools.allowed).toEqual(["read_note"]);
    expect((await countersign(["policy", "test", dir, "--strict"])).stdout).toContain("5 passed, 0 failed");
    expect((await countersign(["policy", "check", dir, "--runs", "100"])).code).toBe(0);
  });
});

describe("policy eval", async () => {
  const gateway = await useGateway({
    rules: { bundle: DEMO_BUNDLE },
    profiles: { default: { bindings: { "*": { policy_key: "default" } } } },
  });

  test.each(['{"amount":300}', '{"amount":"9"}', '{"amount":1,"amount":2}', '{"amount":9007199254740993}', "{", ""])(
    "gives the gateway's own verdict, reasons and input for %j",
    async (text) => {
      const tools = [
        { function: { name: "issue_refund", parameters: { properties: { amount: { type: "number" } } } } },
      ];
      const agent = await gateway.admin.newKey({ principal: "agent", roles: ["agent"], profile: "default" });
      const tool_calls = [{ id: "a", function: { name: "issue_refund", arguments: text } }];
      const { body } = await agent.post("/v1/tool-calls/assess", { tools, tool_calls });
      const { verdict, reasons, input } = (await gateway.admin.get(`/v1/receipts/${body.calls[0].receipt_id}`)).body;

      const flags = ["--json", "--tools", fileOf("tools.json", JSON.stringify(tools))];
      const { stdout } = await countersign(["policy", "eval", DEMO_BUNDLE, "issue_refund", text, ...flags]);
      const request = { ...input?.request, collection_id: "default" };
      const same = input && { ...input, request, time: expect.anything() };
      expect(JSON.parse(stdout)).toEqual({ verdict, reasons, input: same, approval: expect.anything() });
    },
  );

  test("spells out what would drive a terminal", async () => {
    const { stdout } = await countersign(["policy", "eval", DEMO_BUNDLE, "a\u202eb", '{"x":"\u009b2J"}']);
    expect(stdout).toContain('{"name":"a<U+202E>b","arguments":{"x":"<U+009B>2J"}');
  });
});

describe.skipIf(!program("opa"))("policy test", () => {
  test("judges cases on both engines, and says why each failure fails", async () => {
    const dir = folderOf({
      "policy.rego": rego(
        "import data.lib",
        'act contains "said" if lib.user_said(lib.argument("to"))',
        'act contains "weekend" if time.weekday(time.now_ns()) == "Sunday"',
        'act contains "staff" if "staff" in input.caller.groups',
        'block contains "again" if input.history[_].name == input.call.name',
        'block contains "system file" if startswith(input.call.arguments.path, "/etc/")',
        'ask contains 42 if input.call.name == "broken"',
      ),
      "extra_test.rego": rego('act contains "from a test file"', "test_true if true"),
      "a.cases.yaml": `
defaults: {messages: [{role: user, content: pay acct-9}]}
cases:
  - {name: from messages, call: {name: pay, arguments: {to: acct-9}}, expect: ACT, reasons: [said]}
  - {name: from facts, call: {name: pay}, facts: {history: [{name: pay, arguments: {}, result: 1}]}, expect: BLOCK}
  - {name: the clock, call: {name: pay}, time: 2030-01-06T10:00:00Z, expect: ACT}
  - {name: the caller, call: {name: pay}, caller: {groups: [staff]}, expect: ACT}
  - {name: a doubt, call: {name: pay}, caller: {groups: [staff]}, doubts: [unbound_tool], expect: ASK}
  - {name: unparsed, call: {name: pay, arguments: "{"}, expect: ASK, reasons: [arguments_invalid]}
  - name: earned
    call: {name: pay}
    action: {target: "*", risk_tier: low, autonomy_allowed: true}
    outcomes: {evaluated: 30, successes: 30, success_lower_bound: 0.88}
    expect: ACT
  - {name: wrong verdict, call: {name: pay}, expect: ACT}
  - {name: wrong reason, call: {name: pay}, expect: ASK, reasons: [new_payee]}
  - {name: wrong terms, call: {name: pay}, expect: ASK, approval: [{quorum: 2}]}
  - {name: silent error, call: {name: read, arguments: {path: [/etc/passwd]}}, expect: ASK}
  - {name: broken rule, call: {name: broken}, expect: ASK}
`,
    });
    const { results } = await runTests(dir);
    const failed = results.filter(({ status }) => status === "failed").map(({ name, failures }) => [name, failures[0]]);
    expect(results).toHaveLength(13);
    expect(Object.fromEntries(failed)).toEqual({
      "wrong verdict": "expected ACT, got ASK (no_rule_allows: no rule allows this call)",
      "wrong reason": expect.stringContaining('expected the reason "new_payee"'),
      "wrong terms": 'expected the approval [{"quorum":2}], got []',
      "silent error": expect.stringMatching(/^advice_error: startswith: .*"system file"$/),
      "broken rule": expect.stringContaining("advice_error: ask holds 42"),
    });
    expect(results.find(({ name }) => name === "silent error").failures[1]).toContain(
      `${join(dir, "policy.rego")}:7: startswith: operand 1 must be string`,
    );
  });

  test("fails a case on which the engines disagree, though the WASM gives what it expects", async () => {
    const dir = folderOf({
      "policy.rego": rego('act contains "as 5" if sprintf("%v", [[to_number(input.call.arguments.a)]]) == "[5]"'),
      "a.cases.yaml": "cases: [{name: a, call: {name: t, arguments: {a: '+5'}}, expect: ACT}]",
    });
    expect((await runTests(dir)).results[0].failures).toEqual([expect.stringMatching(/^the engines disagree on act/)]);
  });

  test("fails on a failing Rego test, and writes JUnit", async () => {
    const dir = folderOf({
      "a_test.rego": 'package a\ntest_bad[n] if { some n in ["<x>"]; n == input.y }\ntodo_test_later if true\n',
      "a.cases.yaml": 'cases: [{name: "a & \\e", call: {name: t}, expect: ASK}]',
    });
    const { code, stdout } = await countersign(["policy", "test", dir, "--junit", join(dir, "out/junit.xml")]);
    expect([code, stdout]).toEqual([1, expect.stringContaining("1 passed, 1 failed, 1 skipped")]);
    const xml = readFileSync(join(dir, "out/junit.xml"), "utf8");
    expect(xml).toContain('<testsuites tests="3" failures="1" skipped="1">');
    expect(xml).toContain('name="a &#38; &#60;U+001B&#62;"');
    expect(xml).toContain("it fails for &#60;x&#62;");
  });

  test("lists the block and ask rules that nothing fires, and --strict fails on them", async () => {
    const dir = folderOf({
      "policy.rego": rego(
        'block contains "same" if input.call.name == "a"',
        'block contains "same" if { input.call.name == "a"; input.call.arguments.n > 5 }',
        '  ask contains "é" if {\n input.call.name == "b"\n}',
        'ask contains "tested" if input.call.name == "c"',
        'act contains "unused" if input.call.name == "d"',
      ),
      "a_test.rego": rego('test_c if ask == {"tested"} with input.call.name as "c"'),
      "a.cases.yaml": "cases: [{name: a, call: {name: a, arguments: {n: 1}}, expect: BLOCK}]",
    });
    const places = ({ stdout }) => stdout.match(/policy\.rego:\d+/g);
    const lenient = await countersign(["policy", "test", dir]);
    expect([lenient.code, places(lenient)]).toEqual([0, ["policy.rego:3", "policy.rego:4"]]);
    const strict = await countersign(["policy", "test", dir, "--strict"]);
    expect([strict.code, places(strict)]).toEqual([1, ["policy.rego:3", "policy.rego:4"]]);
    expect(strict.stdout).toContain("2 passed, 2 failed");
  });

  test("passes the starter with --strict", async () => {
    const { code, stdout } = await countersign(["policy", "test", packagePath("policies/starter/refunds"), "--strict"]);
    expect([code, stdout]).toEqual([0, expect.stringContaining("6 passed, 0 failed")]);
  });

  test("fails when there is nothing to run", async () => {
    const { code, stderr } = await countersign(["policy", "test", folderOf({ "policy.rego": rego() })]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("has no tests")]);
  });
});

test("a missing opa gives a message that says how to install it", async () => {
  const { code, stderr } = await countersign(["policy", "test", folderOf({ "a.rego": "package countersign" })], {
    env: { PATH: folderOf({}) },
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining("brew install opa")]);
});
