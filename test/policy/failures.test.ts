import { beforeAll, describe, expect, test } from "vitest";
import { decide } from "../../src/judge/verdict.ts";
import { unpack } from "../../src/policy/archive.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { Evaluator } from "../../src/policy/evaluator.ts";
import { readRuling } from "../../src/policy/ruling.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { program } from "../support/needs.ts";
import { opaOn, plainBundle } from "../support/plain-bundle.ts";
import { repack } from "./archives.ts";
import { bundleAt, inputOf, textOf } from "./inputs.ts";

const HEAD = `package countersign
decision := {"block": block, "ask": [], "act": act, "approval": []}
`;

const SLIGHTLY_WRONG = `${HEAD}
act contains "allowed" if input.call.name != "small"
act contains "small" if { input.call.name == "small"; input.call.arguments.x <= 100 }
block contains "system file" if { input.call.name == "path"; startswith(input.call.arguments.x, "/etc/") }
block contains {"code": "too_much", "message": "over 500"} if {
  input.call.name == "amount"
  to_number(input.call.arguments.x) > 500
}
block contains "matches" if { input.call.name == "pattern"; regex.match(input.call.arguments.x, "rm -rf") }
block contains "not short" if { input.call.name == "negated"; not short(input.call.arguments.x) }
block contains "large" if { input.call.name == "large"; input.call.arguments.x > 500 }
block contains "largest" if { input.call.name == "largest"; max(input.call.arguments.x) > 5 }
block contains "forced" if input.call.arguments.force
short(text) if count(text) < 5
`;

/** Each body fails on a list before it asks for the tool's name. */
const LATE_NAMES = `${HEAD}
act contains "allowed" if true
system(path) if startswith(path, "/etc")
block contains "equal" if { startswith(input.call.arguments.x, "/etc"); input.call.name == "equal" }
block contains "reversed" if { not endswith(input.call.arguments.x, ".md"); "reversed" = input.call.name }
block contains "member" if { system(input.call.arguments.x); input.call.name in {"member", "too"} }
block contains "loop" if {
  text := trim_space(input.call.arguments.x)
  some part in split(text, "/")
  name := input.call.name
  name == "loop"
  part == "etc"
}
block contains "hosted" if { strings.count(input.call.arguments.x, "/") > 1; input.call.name in ["hosted"] }
`;

/** Here a later test of the name does not decide the body. */
const UNDECIDED = `${HEAD}
act contains "allowed" if true
block contains "not" if { startswith(input.call.arguments.x, "/"); not input.call.name == "a" }
block contains "unequal" if { startswith(input.call.arguments.x, "/"); input.call.name != "a" }
block contains "not in" if { startswith(input.call.arguments.x, "/"); not input.call.name in {"a", "b"} }
block contains "false" if { startswith(input.call.arguments.x, "/"); (input.call.name in {"a"}) == false }
block contains "none" if { startswith(input.call.arguments.x, "/"); count([1 | input.call.name == "a"]) == 0 }
block contains "every" if { startswith(input.call.arguments.x, "/"); every y in [] { input.call.name == "a"; y } }
block contains "with" if { startswith(input.call.arguments.x, "/"); input.call.name == "a" with input.call.name as "a" }
block contains "open set" if { startswith(input.call.arguments.x, "/"); input.call.name in {"a", input.call.name} }
block contains "by rule" if { startswith(input.call.arguments.x, "/"); either }
block contains choice
either if input.call.name == "a"
either if input.call.name == "b"
choice := "first" if { startswith(input.call.arguments.x, "/e") } else := "second" if { input.call.name == "a" }
`;

describe.skipIf(!program("opa"))("in a bundle from plain opa build", () => {
  const judges = {};
  beforeAll(async () => {
    for (const source of [SLIGHTLY_WRONG, LATE_NAMES, UNDECIDED]) {
      const evaluator = new Evaluator(loadBundle(await plainBundle(source)).program);
      judges[source] = (name, args) => evaluator.evaluate(textOf(name, args));
    }
  }, 120_000);

  test.each([
    [
      "path",
      ["/etc/passwd"],
      /^startswith: it failed on \(array, string\), in the rule data.countersign.block "system file"$/,
    ],
    ["amount", "1,000", /^to_number: the text is not a number, in the rule data.countersign.block "too_much"$/],
    ["pattern", "(", /^regex.match: .*"matches"$/],
    ["pattern", "rm(?= -rf)", /^regex.match: .*"matches"$/],
    ["small", null, /^<=: it compares two types, null and number, in the rule data.countersign.act "small"$/],
    ["large", null, /^>: it compares two types/],
  ])("%s on %j is a doubt that names the function and the rule", (name, x, message) => {
    expect(decide([], judges[SLIGHTLY_WRONG](name, { x }))).toMatchObject({
      verdict: "ASK",
      reasons: [{ code: "advice_error", message: expect.stringMatching(message) }],
    });
  });

  test.each([
    ["another rule's block", "path", { x: 1, force: true }, /^startswith: /],
    ["a block that a comparison of two types fires", "large", { x: "9" }, /^>: /],
    ["a block that negates what failed", "negated", { x: 7 }, /^count: .* data.countersign.short$/],
  ])("%s still counts", (_, name, args, error) => {
    const ruling = judges[SLIGHTLY_WRONG](name, args);
    expect(decide([], ruling).verdict).toBe("BLOCK");
    expect(ruling.errors).toEqual([expect.stringMatching(error)]);
  });

  test.each([
    ["path", { x: "/home" }],
    ["path", {}],
    ["largest", { x: [] }],
  ])("%s on %j is no failure, even just after one", (name, args) => {
    judges[SLIGHTLY_WRONG]("path", { x: 1 });
    expect(decide([], judges[SLIGHTLY_WRONG](name, args)).verdict).toBe("ACT");
  });

  test("a rule about another tool raises no doubt, wherever its body tests the name", () => {
    expect(judges[LATE_NAMES]("other", { x: ["/etc"] })).toMatchObject({ block: [], errors: [] });
  });

  test.each(["equal", "reversed", "member", "too", "loop", "hosted"])("the rule about %s blocks, or doubts", (name) => {
    expect(judges[LATE_NAMES](name, { x: "/etc/passwd" })).toMatchObject({ block: [{}], errors: [] });
    expect(judges[LATE_NAMES](name, { x: ["/etc"] }).errors).toHaveLength(1);
  });

  test("no body is skipped that opa eval finds true", async () => {
    const calls = ["a", "b", "c"].flatMap((name) => ["/etc", "/", "etc"].map((x) => [name, { x }]));
    const query = "[d | some one in input; d := data.countersign.decision with input as one]";
    const inputs = JSON.stringify(calls.map((call) => inputOf(...call)));
    const theirs = await opaOn(UNDECIDED, ["eval", "-d", "rules.rego", "-I", "-f", "raw", query], inputs, (out) =>
      JSON.parse(out),
    );
    expect(calls.map((call) => judges[UNDECIDED](...call))).toEqual(theirs.map(readRuling));
  });
});

describe("a module in which a failure could go unseen is refused", () => {
  const { archive } = bundleAt(fixtureBundle("built-ins"));
  const wasm = unpack(archive).get("policy.wasm").toString("latin1");
  const renamed = (...pairs) => {
    const changed = wasm.replace(new RegExp(pairs.map(([from]) => from).join("|"), "g"), (found) =>
      new Map(pairs).get(found),
    );
    return repack(archive, { "policy.wasm": Buffer.from(changed, "latin1") });
  };

  test.each([
    [
      "with no names",
      [
        ["\x04name\x01", "\x04nome\x01"],
        ["\x04name\x00", "\x04nome\x00"],
      ],
      /the names of its functions were stripped/,
    ],
    [
      "with an unknown built-in",
      [["opa_strings_concat", "opa_strings_cancot"]],
      /calls the unknown function opa_strings_cancot/,
    ],
    ["with rules that are named otherwise", [["g0.data", "h0.data"]], /calls the unknown function h0.data/],
    [
      "with a built-in that passes over a planted failure",
      [["opa_json_marshal", "opa_strings_trim"]],
      /a failure of trim that was planted/,
    ],
  ])("%s", (_, pairs, why) => {
    expect(() => loadBundle(renamed(...pairs))).toThrow(why);
  });
});
