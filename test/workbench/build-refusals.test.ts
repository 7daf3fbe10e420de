import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { buildBundle } from "../../src/workbench/build.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "./build-folder.ts";

const HELPERS = rego(
  "args := input.call.arguments",
  "too_large if args.amount > 500",
  'known_payee if args.to in {"a"}',
  'describe(call) := sprintf("to %v", [call.to])',
  'problem(amount) := "too much" if amount > 500',
  "over(name, limit) if input.call.arguments[name] > limit",
);
const DATA = '{"denied_tools": ["x"], "reasons": {"a": "b"}}';
const REFUND = 'input.call.name == "refund"';

const REFUSED = [
  [
    'block contains "x" if input.call.args.amount > 5',
    "input.call.args does not exist; input.call has name, arguments",
  ],
  ['block contains "x" if not input.tool', "input.tool does not exist"],
  ['block contains "x" if input.binding.polcy_key == "a"', "input.binding.polcy_key does not exist"],
  ['block contains "x" if { a := input.action; a.risk == "high" }', "input.action.risk does not exist"],
  ['block contains "x" if every h in input.history { h.reslt }', "input.history[_].reslt does not exist"],
  ['block contains "x" if input.caller.groups.admin', "input.caller.groups is of type array"],
  ['block contains "x" if object.get(input, ["call", "args"], 0) > 5', "input.call.args does not exist"],
  ['import input.call as c\nblock contains "x" if c.tool == "a"', "input.call.tool does not exist", 3],
  ['is_big(c) if c.args.n > 5\nblock contains "x" if is_big(input.call)', "input.call.args does not exist"],
  ['block contains "x" if input.call.name == 5', "never equal"],
  ['block contains "x" if input.call.name in data.denied_tool', "did you mean data.denied_tools?"],
  ['block contains "x" if data.a == args.kind', "data.a does not exist; did you mean data.reasons.a?"],
  ['block contains "x" if "x" in data.reasons.denied_tools', "did you mean data.denied_tools?"],
  ['block contains "x" if data.checks.is_risk', "did you mean data.checks.is_risky?"],
  ['block contains "x" if data.check.is_risky', "did you mean data.checks?"],
  ['import data.checks\nblock contains "x" if checks.dangerous', "data.checks.dangerous is neither a rule nor data", 3],
  ['approval contains {"quorum": 2, "group": args.team} if too_large', "the term reads input.call.arguments.team"],
  [
    "block contains input.binding.fixed_arguments.mode if too_large",
    "the message reads input.binding.fixed_arguments.mode",
  ],
  ["block contains input.request.metadata.ticket if too_large", "the message reads input.request.metadata.ticket"],
  ['block contains "x" if http.send({}).body', "lacks the built-in http.send"],
  ["unused := yaml.marshal(input.call.name)", "lacks the built-in yaml.marshal"],
  ['block contains "x" if no_such_function(1)', "undefined function no_such_function"],
  ['deny contains "x" if input.call.name == "a"', "a rule named deny has no effect; write `block contains"],
  ["default allow := false", "a rule named allow has no effect; write `act contains"],
  ...["blocks", "blocked", "blcok", "Block", "violation", "deny_refund"].map((name) => [
    `${name} contains "x"`,
    "`block ",
  ]),
  ['asks contains "x"', "no rule uses asks"],
  ['approvals contains {"quorum": 2}', "no rule uses approvals"],
  [`block if ${REFUND}`, "block is a set"],
  [`ask["x"] if ${REFUND}`, "ask is a set"],
  ["decision := {}", "the base's entrypoint"],
  ...[
    `block contains sprintf("%v", [input.call.arguments.to]) if input.call.arguments.amount > 500`,
    `ask contains {"code": "a", "message": m} if { too_large; to := args.to; m := concat(" ", ["to", to]) }`,
    `block contains m if { too_large; m = describe(args) }`,
    `block contains args.to if ${REFUND}`,
    `block contains sprintf("%v", [args.to]) if not known_payee`,
    `block contains sprintf("%v", [args.to]) if not args.to == "a"`,
    `block contains sprintf("%v", [args.to]) if object.get(args, "to", "") != "a"`,
    `block contains sprintf("%v", [upper(args.to)]) if data.lib.argument("to") != "a"`,
  ].map((source) => [source, "the message reads input.call.arguments.to, which the condition does not require"]),
  ['block contains sprintf("%v", [i.sku]) if { some i in args.items; i.price > 5 }', "arguments.items[_].sku"],
];

const ACCEPTED = [
  'block contains "x" if input.call.arguments.a.b[0] > input.request.metadata.limit',
  'block contains "x" if { input.binding == null; input.call.target.host == "a"; input.action.target.x }',
  'block contains "x" if { some h in input.history; h.result.a == h.arguments.b; "tool" in input.origins[h.name] }',
  'block contains "x" if { input.caller.groups == []; input.call.arguments == {}; input.request.user_id == null }',
  'block contains "x" if { [c | some c in input.history; c.result]; [c | some c in args.l; c.other] }',
  'block contains "x" if object.get(data.reasons, "not_supplied", "") == args.kind',
  'block contains "x" if { data.checks.is_risky; data.checks.limits.a.b > 1; data.checks[args.kind] }',
  'approval contains {"quorum": 2, "group": args.team} if is_string(args.team)',
  'blocked contains "a"\nblock contains "x" if input.call.name in blocked',
  'task := "a"\nallowed(name) if name == "a"',
  'block contains sprintf("%v", [args.amount]) if input.call.arguments.amount > 500',
  'block contains sprintf("%v", [args.amount]) if too_large',
  'block contains sprintf("%v", [args.amount]) if over("amount", 5)',
  'block contains m if { n := args.amount; big := n * 2; big > 5; m := sprintf("%v", [n]) }',
  'block contains sprintf("%v", [args.payee]) if args.payee.country == "a"',
  'block contains sprintf("%v", [args.to]) if not args.to in {"a"}',
  'block contains sprintf("%v", [to]) if { some to in args.recipients; to != "a" }',
  'block contains sprintf("%v", [item.n]) if { item := args.items[_]; item.n > 1 }',
  'block contains sprintf("%v %v", [object.get(args, "to", "?"), data.lib.argument("to")]) if too_large',
  'block contains sprintf("%v %v", [input.call.name, args]) if too_large',
  'block contains $"to {args.to}" if too_large',
  "block contains problem(args.amount)",
  "block contains m if m := data.reasons[args.kind]",
  `act contains sprintf("%v", [args.to]) if ${REFUND}`,
];

const filesOf = (sources) => ({
  "helpers.rego": HELPERS,
  "checks.rego": 'package checks\nis_risky if input.call.name == "a"\nlimits.a.b := 2',
  "data.json": DATA,
  ...Object.fromEntries(sources.map((source, index) => [`${index}.rego`, rego(source)])),
});

async function refusalsOf(files, code = "invalid_bundle") {
  const dir = folderOf(files);
  const error = await buildBundle(dir).catch((thrown) => thrown);
  expect(error).toMatchObject({ code });
  return error.message.split("\n").map((line) => line.replaceAll(join(dir, "/"), ""));
}

describe.skipIf(!program("opa"))("a build", () => {
  // OPA stops at the first stage that fails, so rules that clash with the base go in a build of their own.
  const clashes = ([source]) => /^(block if|ask\[|decision)/.test(source);
  const undefinedCalls = ([, words]) => /built-in|undefined function/.test(words);
  const groups = [REFUSED.filter(clashes), REFUSED.filter(undefinedCalls)];
  groups.push(REFUSED.filter((row) => !clashes(row) && !undefinedCalls(row)));

  describe.each(groups.map((group) => [group]))("refuses", (group) => {
    let lines = [];
    beforeAll(async () => {
      lines = await refusalsOf(filesOf(group.map(([source]) => source)));
    });

    test.each(group.map((row, index) => [row[0], row[1], row[2] ?? 2, index]))("%s", (_source, words, line, index) => {
      const own = lines.filter((each) => each.startsWith(`${index}.rego:`));
      expect(own).toEqual([expect.stringContaining(words)]);
      expect(own[0]).toContain(`.rego:${line}: `);
    });
  });

  test("accepts rules that only resemble those", async () => {
    await expect(buildBundle(folderOf(filesOf(ACCEPTED)))).resolves.toBeInstanceOf(Uint8Array);
  });

  test("refuses verdict sets in another package", async () => {
    const lines = await refusalsOf({
      "a.rego": 'package countersign.refunds\n\nblock contains "x"',
      "b.rego": 'package countersing\nact contains "x"',
      "c.rego": 'package main\ndeny contains "x"',
    });
    expect(lines).toEqual([
      "a.rego:3: block has no effect in package countersign.refunds; move it to package countersign",
      "b.rego:2: act has no effect in package countersing; move it to package countersign",
      expect.stringMatching(/^c.rego:2: no rule uses deny.* in package countersign$/),
    ]);
  });

  test("gives the place of a syntax error", async () => {
    const lines = await refusalsOf({ "old style/a.rego": rego("", 'block[msg] { msg := "x" }') });
    expect(lines[0]).toMatch(/^old style\/a.rego:3: .*`if` keyword is required/);
  });
});

test.each([
  [{ "payees.json": "[]" }, /^payees.json: would be ignored.*move it to payees\/data.json to read it as data.payees/],
  [{ "rules.REGO": "" }, /^rules.REGO: would be ignored/],
  [{ "data.json": '{"a": 1, "a": 2}' }, /^data.json: repeats the key at \/a/],
  [{ "data.json": "[]" }, /^data.json: must hold an object/],
  [{ "data.json": '{"a": 1,}' }, /^data.json: .*JSON/],
  [{ "a/data.json": '{"b": 1}', "data.yaml": "a: {b: 2}" }, /^data.yaml: sets data.a.b, which another/],
])("a build refuses the files %j", async (files, message) => {
  expect(await refusalsOf(files)).toEqual([expect.stringMatching(message)]);
});

test.each([
  [{ "data.yaml": "blocked: [+4420]" }, /^data.yaml:1:11: \+4420 would be read as 4420; put quotes/],
  [{ "data.yaml": "limits: {1.10: 5}" }, /^data.yaml:1:10: 1.10 would be read as 1.1/],
  [{ "data.yaml": "limit: .inf" }, /^data.yaml:1:8: .inf would be read as Infinity/],
])("a build refuses %j, which YAML would change", async (files, message) => {
  expect(await refusalsOf(files, "invalid_setting")).toEqual([expect.stringMatching(message)]);
});
