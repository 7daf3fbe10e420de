import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { HOST_BUILTINS, NATIVE_BUILTINS } from "../../src/policy/builtins/registry.ts";
import { Evaluator } from "../../src/policy/evaluator.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { program } from "../support/needs.ts";
import { CASES } from "./builtin-cases.ts";
import { differences } from "./differences.ts";
import { bundleAt, textOf } from "./inputs.ts";

describe.skipIf(!program("opa"))("agrees with opa eval on", () => {
  test.each(Object.entries(CASES))("%s", async (name, cases) => {
    expect((await differences(name, cases)).map((row) => row.join("  "))).toEqual([]);
  });
});

test("every host built-in has cases", () => {
  expect([...Object.keys(CASES), "time.now_ns"].sort()).toEqual([...HOST_BUILTINS.keys()].sort());
});

test("the docs list every built-in", () => {
  const page = readFileSync(packagePath("docs/built-ins.md"), "utf8");
  const operators = /^(and|or|assign|eq|equal|neq|[gl]te?|plus|minus|mul|div|rem|internal\..*)$/;
  const names = [...NATIVE_BUILTINS, ...HOST_BUILTINS.keys()].filter((name) => !operators.test(name));
  expect(names.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});

describe("in WASM", () => {
  const evaluator = new Evaluator(bundleAt(fixtureBundle("built-ins")).program);
  const released = new Evaluator(bundleAt(packagePath("test/fixtures/store/release-0.1.0/built-ins.tar.gz")).program);
  const judge = (...parts) => evaluator.evaluate(textOf(...parts));
  const messages = (reasons) => reasons.map(({ message }) => message);

  test("time.now_ns is each input's time, to the nanosecond", () => {
    expect(messages(judge("now").act)).toEqual(["1700000000123000001"]);
    expect(messages(judge("now", {}, { time: { unix_ms: 5 } }).act)).toEqual(["5000001"]);
  });

  test("sets, null and large numbers reach a built-in intact", () => {
    const text = textOf("print", { value: [null, "N", "é\u0000"] }).replace('"N"', "9007199254740993");
    expect(messages(evaluator.evaluate(text).act)).toEqual(['{1, "b"} [null, 9007199254740993, "é\\x00"]']);
  });

  test("half a surrogate pair reads as U+FFFD, and does not cost the rules their input", () => {
    expect(messages(judge("print", { value: "a\ud83d \\ud83d 😀" }).act)).toEqual(['{1, "b"} a\ufffd \\ud83d 😀']);
  });

  test("regex.split is Go's and not the SDK's", () => {
    expect(messages(judge("split", { text: "aXbxc" }).act)).toEqual(["a|b|c"]);
  });

  test.each([
    [{ path: "/etc/a\n/../passwd" }, ["system file"]],
    [{ path: "/etc/passwd" }, ["system file"]],
    [{ path: "/home\n/etc/passwd" }, []],
    [{ ip: "::ffff:10.1.1.1" }, ["private address"]],
    [{ ip: "::FFFF:a01:101" }, ["private address"]],
    [{ ip: "10.1.1.1" }, ["private address"]],
    [{ ip: "::ffff:11.1.1.1" }, []],
    [{ ip: "2001:db8::a01:101" }, []],
  ])("glob.match and net.cidr_contains answer as in Go for %j", (args, blocks) => {
    for (const each of [evaluator, released]) {
      expect(each.evaluate(textOf("open", args))).toMatchObject({
        block: blocks.map((message) => ({ message })),
        errors: [],
      });
    }
  });

  test("a bundle that release 0.1.0 built reports its failures by the built-in's name", () => {
    expect(released.evaluate(textOf("open", { path: ["/etc/passwd"], seats: null })).errors).toEqual([
      '>: it compares two types, null and number, in the rule data.countersign.block "too many seats"',
      'glob.match: an operand must be a string, not array, in the rule data.countersign.block "system file"',
    ]);
  });

  test("a built-in's error is reported, and hides no other block", () => {
    const ruling = judge("book", { date: "tomorrow", seats: 11 });
    expect(ruling.errors).toEqual([expect.stringMatching(/^time.parse_rfc3339_ns: .*does not fit/)]);
    expect(messages(ruling.block)).toEqual(["too many seats"]);
    expect(judge("book", { date: "2020-01-01T00:00:00Z", seats: 1 })).toMatchObject({ block: [{}], errors: [] });
  });
});
