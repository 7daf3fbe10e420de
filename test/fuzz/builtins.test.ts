import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { readValue, writeValue } from "../../src/policy/builtins/value.ts";
import { differences } from "../policy/differences.ts";
import { program } from "../support/needs.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { operandsFor } from "./operands.ts";
import { openProbe, SUPPORTED } from "./probe.ts";

allowLongRuns();

/** The compiler resolves these, so the module has no call of them. */
const RESOLVED = ["assign", "eq", "internal.print", "print", "rego.metadata.chain", "rego.metadata.rule"];

/** Each once gave another answer than OPA's, or hung, or aborted. */
const ORDINARY = String.raw`
  glob.match "rm *$HOME*", [], "rm -rf $HOME"
  glob.match "/srv/**/s.yml", ["/"], "/srv/s.yml"
  glob.match "/etc/**", ["/"], "/etc/a\n/../passwd"
  glob.match "f(*)", [], "f(x)"
  glob.match "**/*.{js,ts}", ["/"], "src/é.ts"
  glob.match "{/etc/**,/var/**}", ["/"], "/var/log"
  to_number "+900"
  to_number ".5"
  json.is_valid "{} more"
  json.marshal {"b": "<", "a": {2, 1}}
  json.filter {"a": 1}, [""]
  replace "abc", "", "-"
  format_int 2147483648, 10
  concat ",", {"b", "a", "c", "d"}
  strings.replace_n {"a": "b", "b": "c"}, "ab"
  base64.decode ""
  object.union_n []
  net.cidr_contains "10.0.0.0/8", "::ffff:10.1.1.1"
  regex.match "(?<name>a)", "a"
  internal.member_2 0.3, {0.30, 5}
  lt "z", "é"
  div 1, 3
  mul 1.1, 3
  plus 1700000000123456789, 86400000000000
  mul 0, -1.5
  units.parse "1e12m"
  assign {"d": 1, "b": 2, "é": 3, "a": 4, "c": 5}
  walk {"d": {3, 1, 2}, "b": [1], "a": 4}
  sprintf "%v", [["\ud83e\udee9"]]
  rem 4.0, 2`
  .trim()
  .split(/\n\s*/)
  .map((line) => [line.slice(0, line.indexOf(" ")), readValue(`[${line.slice(line.indexOf(" "))}]`)]);

describe.skipIf(!program("opa"))("beside opa eval", () => {
  let probe: Awaited<ReturnType<typeof openProbe>>;
  beforeAll(async () => {
    probe = await openProbe();
  }, 120_000);

  /** Of the cases that raise no doubt: their names, and those that OPA answers otherwise or fails on. */
  async function compare(cases) {
    const sure = cases.map((one) => ({ one, ...probe.ours(one) })).filter(({ errors }) => errors.length === 0);
    const theirs = await probe.theirs(sure.map(({ one }) => one));
    expect(theirs).toHaveLength(sure.length);
    const differing = sure.flatMap(({ one: [name, operands], answer }, index) => {
      const shown = `${name} ${writeValue(operands)}`;
      const agrees = answer === theirs[index] && (answer !== undefined || /^(max|min) \[(\[\]|set\(\))\]$/.test(shown));
      return agrees ? [] : `${shown} gives ${answer}, not ${theirs[index]}`;
    });
    return { answered: sure.map(({ one }) => one[0]), differing };
  }

  test("the probe calls every supported built-in", () => {
    expect([...probe.called, ...RESOLVED].sort()).toEqual(SUPPORTED.toSorted());
  });

  test("ordinary operands get OPA's answer, with no doubt", async () => {
    expect(await compare(ORDINARY)).toEqual({ answered: ORDINARY.map(([name]) => name), differing: [] });
  });

  test.each([200, 256, 3000, 100_000])("JSON that is nested %i deep is read or doubted, with no abort", (depth) => {
    const { errors } = probe.ours(["json.unmarshal", ["[".repeat(depth) + "]".repeat(depth)]]);
    expect(errors).toHaveLength(depth > 256 ? 1 : 0);
  });

  test("lower and upper agree on every letter", async () => {
    const codes = Array.from({ length: 0x1e980 }, (_, code) => String.fromCodePoint(code));
    const letters = codes.filter((char) => char.toLowerCase() !== char.toUpperCase());
    const cases = letters.flatMap((char) => ["lower", "upper"].map((name) => [name, [char]]));
    expect((await compare(cases)).differing).toEqual([]);
  });

  test("a collection is printed with OPA's escapes, for every character", async () => {
    const codes = Array.from({ length: 0x33500 }, (_, code) => String.fromCodePoint(code).toWellFormed());
    const cases = Array.from({ length: 206 }, (_, at) => ["print", [codes.slice(at * 1024, (at + 1) * 1024).join("")]]);
    const { answered, differing } = await compare(cases);
    expect([answered.length, differing.length]).toEqual([cases.length, 0]);
  });

  test("equal extremes and repeated flags are as in OPA", async () => {
    const cases = [
      ["min", readValue("[[1, 1.0]]")],
      ["sprintf", readValue('["%++v", [1.5]]')],
    ];
    expect(await compare(cases)).toMatchObject({ answered: { length: 2 }, differing: [] });
  });

  test("the zone Local, which is that of the machine in OPA, is a doubt", () => {
    expect(probe.ours(["time.clock", [[0, "Local"]]]).errors).toEqual([expect.stringContaining("name a zone")]);
  });

  test("numbers that end in 0.0 are compared by value, where OPA drops their zeros", async () => {
    const cases = [
      ["equal", readValue("[10.0, 1]")],
      ["gt", readValue("[500.0, 5]")],
    ];
    expect(cases.map((one) => probe.ours(one).answer)).toEqual(["[false]", "[true]"]);
    expect(await probe.theirs(cases)).toEqual(["[true]", "[false]"]);
  });

  test("every built-in and operator gives OPA's answer or a doubt, on generated operands", async () => {
    const { numRuns, seed } = runs(150);
    const answered = new Set();
    for (let done = 0; done < numRuns; done += 500) {
      const batch = { numRuns: Math.min(500, numRuns - done), seed: seed + done };
      const found = await compare(
        SUPPORTED.flatMap((name) =>
          fc.sample(operandsFor(name, probe.typesOf(name)), batch).map((each) => [name, each]),
        ),
      );
      expect(found.differing.slice(0, 20)).toEqual([]);
      for (const name of found.answered) answered.add(name);
    }
    expect([...answered].sort()).toEqual(SUPPORTED.toSorted());
  });

  test("sprintf agrees on the formats that longer runs found", async () => {
    const cases = ['"%+q", [275]', '"%#08b", [8]', '"%#08o", [-8]', '"%#+3.0x", [0]', '"%#X", [0.5]'];
    expect(await differences("sprintf", cases)).toEqual([]);
  });
});
