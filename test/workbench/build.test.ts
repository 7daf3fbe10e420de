import { existsSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { build } from "../../src/cli/policy/build.ts";
import { unpack } from "../../src/policy/archive.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { Evaluator } from "../../src/policy/evaluator.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { parseModules } from "../../src/workbench/rego/ast.ts";
import { factsRead } from "../../src/workbench/rego/facts.ts";
import { runOpa, withStage } from "../../src/workbench/stage.ts";
import { LocalJudge } from "../../src/workbench/test/judge.ts";
import { bundleAt, textOf } from "../policy/inputs.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "./build-folder.ts";

const FIELDS = ["history.arguments", "history.result"];
const ALL = ["history", "history_gap", "last_user_message", "origins", "sources", "other_calls", ...FIELDS];

const saved = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
const messages = (reasons) => reasons.map(({ message }) => message);

test("a missing opa gives a message that says how to install it", async () => {
  vi.stubEnv("PATH", folderOf({}));
  onTestFinished(() => vi.unstubAllEnvs());
  await expect(buildBundle(undefined)).rejects.toThrow(/no `opa` on PATH.*brew install opa/s);
});

test("a missing folder is named", async () => {
  await expect(buildBundle(join(folderOf({}), "absent"))).rejects.toThrow(/absent: it is not a folder/);
});

describe.skipIf(!program("opa"))("with opa", () => {
  const dir = folderOf({
    "my rules/a.rego": saved(
      rego(
        "act contains `two\nlines` if input.call.name in data.read_only",
        'block contains "over" if input.call.arguments.n > data.limits.most',
        'ask contains "payee" if input.call.arguments.to in data.limits.payees',
        'conflict := 1\nconflict := 2 if input.call.name == "throwing"\nask contains "x" if conflict == 3',
      ),
    ),
    "data.yaml": saved("read_only:\n  - get\n"),
    "limits/data.json": saved('{\n"most": 9007199254740993}\n'),
    "limits/payees/data.yml": "[no]",
    "a_test.rego": rego('act contains "left out of the bundle"', "test_data if count(data.read_only) == 1"),
    "invariants.rego": rego('act contains "from the invariants"'),
    "a.cases.yaml": "[]",
    "tools.json": '[{"name": "get"}, {"name": "throwing"}]',
    "countersign.yaml": "admin_key: secret",
  });

  test("files as people save them build, without tests or any absolute path", async () => {
    const archive = await buildBundle(dir);
    const evaluator = new Evaluator(loadBundle(archive).program);
    const judge = (n) => evaluator.evaluate(textOf("get", { n: "N", to: "no" }).replace('"N"', n));
    expect(judge("9007199254740993")).toMatchObject({ act: [{ message: "two\nlines" }], ask: [{}], block: [] });
    expect(() => evaluator.evaluate(textOf("throwing"))).toThrow(/^rules\/my rules\/a.rego:\d+/);
    expect(evaluator.evaluate(textOf("get", { n: 1, text: "x".repeat(8e6) })).act).toHaveLength(1);
    expect(messages(judge("9007199254740994").block)).toEqual(["over"]);

    const everything = [...unpack(archive)].flat().join("\n");
    for (const text of [
      `${tmpdir()}/countersign`,
      "team rules",
      packagePath("policies"),
      "left out of the bundle",
      "admin_key",
    ]) {
      expect(everything.includes(text), text).toBe(false);
    }
  });

  test("a stage gives opa test the same sources, and is removed", async () => {
    const { root, ok, stdout } = await withStage(dir, { include: ["test"] }, async (stage) => ({
      root: stage.root,
      ...(await stage.opa(["test", "--bundle", "."])),
    }));
    expect({ ok, stdout }).toEqual({ ok: true, stdout: "PASS: 1/1\n" });
    expect(existsSync(root)).toBe(false);
  });

  test("the command writes the bundle, and a refusal leaves it alone", async () => {
    const printed = vi.spyOn(console, "log").mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const out = join(folderOf({}), "new folder", "bundle.tar.gz");
    await build(folderOf({ "a.rego": rego('ask contains "x" if input.last_user_message == ""') }), { out });
    const { digest, facts } = bundleAt(out);
    expect([...facts]).toEqual(["last_user_message"]);
    expect(printed.mock.calls.join("\n")).toContain(digest);
    await expect(build(folderOf({ "a.rego": rego("deny := true") }), { out })).rejects.toThrow(/a.rego:2/);
    expect(bundleAt(out).digest).toBe(digest);
  });

  test.each([
    ['act contains "history" if input.call.name == "origins" # the whole input', []],
    ['act contains "x" if input["origins"]\nunused(x) := input.history[x]', ["origins"]],
    ['act contains "x" if object.get(input, ["history"], input.other_calls)', ["history", "other_calls", ...FIELDS]],
    [
      'import input as given\nimport input.origins\nact contains "x" if { given.history; origins }',
      ["history", "origins", ...FIELDS],
    ],
    ['act contains "x" if { count(input.history) > 1; some c in input.history; c.name == "a" }', ["history"]],
    ['act contains "x" if { every i, c in input.history { c.arguments.n == i } }', ["history", "history.arguments"]],
    ['act contains "x" if { some c in input.history; object.get(c, "result", 0) }', ["history", "history.result"]],
    ['act contains "x" if input.history[count(input.history) - 1].result.ok', ["history", "history.result"]],
    ['act contains "x" if count([c | some c in input.history; c.name == "a"]) < 3', ["history"]],
    ['act contains "x" if count({c | some c in input.history; c.name == "a"}) < 3', ["history", ...FIELDS]],
    ['act contains c if { some c in input.history; c.name == "a" }', ["history", ...FIELDS]],
    ['act contains "x" if { some c in input.history; c[input.call.name] }', ["history", ...FIELDS]],
    ['act contains "x" if { some {"name": "a"} in input.history }', ["history", ...FIELDS]],
    ['act contains "x" if { c := {"name": "a"}; c in input.history }', ["history", ...FIELDS]],
    [
      'act contains "x" if { some c in input.history; data.other.said with input as c }',
      ["history", "last_user_message", ...FIELDS],
    ],
    ['act contains "x" if input.history[0] == input.history[1]', ["history", ...FIELDS]],
    ['import data.lib as l\nact contains "x" if l.user_said("a")', ["origins"]],
    ['act contains "x" if data.other[_]', ["last_user_message"]],
    [
      'f := input.call.name\nact contains "x" if f with input.call.name as input.last_user_message',
      ["last_user_message"],
    ],
    ['act contains "x" if input.call[input.last_user_message]', ["last_user_message"]],
    ['act contains "x" if { whole := input; whole.history }', ALL],
    ['act contains "x" if input[input.call.name]', ALL],
    ['act contains $"{input}"', ALL],
  ])("the build records that %j reads %j", async (source, facts) => {
    const dir = folderOf({ "a.rego": rego(source), "b.rego": "package other\nsaid := input.last_user_message" });
    const modules = await withStage(dir, {}, (stage) =>
      parseModules({ ...stage, modules: stage.modules.filter(({ name }) => !/lib\/(?!origins)/.test(name)) }),
    );
    expect(factsRead(modules)).toEqual(facts);
  });

  describe("a bundle from plain opa build", () => {
    async function plain(source, entrypoint = "decision", ...more) {
      const cwd = folderOf({ "a.rego": rego(source) });
      const args = ["build", "-t", "wasm", "-e", `countersign/${entrypoint}`, "a.rego", ...more];
      expect(await runOpa(args, { cwd })).toEqual({ ok: true, stdout: "", stderr: "" });
      return loadBundle(readFileSync(join(cwd, "bundle.tar.gz")));
    }
    const SHIPPED = [packagePath("policies/base"), packagePath("policies/lib"), "--ignore", "*_test.rego"];

    test("gets every fact, and a doubt only for a call whose rules look at an incomplete history", async () => {
      const bundle = await plain(
        'act contains "x" if { input.call.name == "a"; count(input.history) == 0 }\nact contains "y"',
        "decision",
        ...SHIPPED,
      );
      expect([...bundle.facts]).toEqual(ALL);
      const bench = await LocalJudge.open(bundle, []);
      const messages = [{ role: "user", content: "Here is a summary of the conversation to date: none" }];
      const codesOf = async (name) => (await bench.judge({ call: { name }, messages })).reasons.map(({ code }) => code);
      expect([await codesOf("a"), await codesOf("b")]).toEqual([["transcript_incomplete"], ["rule_act"]]);
    });

    test("is refused without the entrypoint, or with a built-in that the gateway lacks", async () => {
      await expect(plain("allow := true", "allow")).rejects.toThrow(/lacks the entrypoint countersign\/decision/);
      await expect(plain("decision := http.send(input.call)")).rejects.toThrow(/gateway lacks: http.send/);
    });

    test("that gives no decision is an error", async () => {
      const { program } = await plain("decision := input.call.absent");
      expect(new Evaluator(program).evaluate(textOf("a")).errors).toEqual(["the rules gave no decision"]);
    });
  });
});
