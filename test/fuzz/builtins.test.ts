import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { differences } from "../policy/differences.ts";
import { program } from "../support/needs.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { damaged, madeOf } from "./texts.ts";

allowLongRuns();

const one = fc.constantFrom;
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));
const perhaps = (texts, pieces) => fc.oneof(texts, damaged(texts, pieces));

const directive = joined(
  one("%", "a%"),
  madeOf("-+# 0", 2),
  one("", "", "1", "8"),
  one("", "", ".", ".0", ".2", ".12"),
  one("", "", "", "[1]", "[3]"),
  one(..."vvssddffqxXegbocTt%"),
);
const operand = fc.oneof(
  fc.integer({ min: -300, max: 300 }),
  fc.integer().map((n) => n / 1000),
  one(0.5, 2.5, 1e-7, 1.5e22, true, null, ["a", 1], { k: "v" }),
  madeOf("aé\"'`\n😀 ", 4),
);
const date = joined(one("2024", "1969", "2023"), one("-01", "-02", "-12"), one("-01", "-28", "-29"));
const clock = joined(one("00", "09", "23"), one(":00:00", ":59:59"), one("", ".5", ".123456789123"));
const stamp = perhaps(joined(date, one("T"), clock, one("Z", "+02:00", "-11:30")), [..."0369:-+.,tz Z"]);
const LAYOUT_PIECES =
  "2006 06 01 1 Jan January 02 2 _2 002 Mon Monday 15 03 3 04 05 .000 .999 PM pm Z07:00 -0700 -07 MST";
const layout = madeOf([...LAYOUT_PIECES.split(" "), ..." -/:T"], 6);
const ns = fc.integer({ min: -2_000_000, max: 4_000_000 }).map((n) => n * 1e12);
const amount = joined(one("", "", "-", "+"), one("0", "1", "15", "1.5", ".5", "2.", "1e3", "007"));
const unit = one("", "k", "K", "m", "M", "Mi", "mi", "GiB", "kb", "E", "Ei", "b");
const query = madeOf([..."ab=&+;% é", "%20", "%3D", "%C3%A9"]);
const pattern = madeOf([..."ab.*+?|^$", "(a)", "(?P<n>b)", "[^a]", "\\b", "(?i)", "é"], 4);
const subject = madeOf("abAé😀 \n", 6);
const version = perhaps(joined(one("1.0.", "1.2.", "10.0."), one("0", "3"), one("", "-a", "-a.1", "-2", "+b")), [
  ..."0.-+va",
]);
const cidr = perhaps(one("10.0.0.0/8", "1.2.3.4/32", "::1/128", "2001:db8::/32", "::ffff:1.2.3.4/96"), [
  ..."019:./f% ",
]);

const OPERANDS = {
  sprintf: [
    fc.array(directive, { minLength: 1, maxLength: 2 }).map((all) => all.join("")),
    fc.array(operand, { maxLength: 2 }),
  ],
  "time.parse_rfc3339_ns": [stamp],
  "time.parse_ns": [one("2006-01-02T15:04:05Z07:00", "2006-1-2T3:4:5.999-07:00", "2006-01-_2T15:04:05.0Z"), stamp],
  "time.format": [fc.tuple(ns, one("UTC", ""), layout)],
  "time.parse_duration_ns": [perhaps(joined(amount, one("h", "ms", "µs", "h30m", "")), [..."1.hms "])],
  "units.parse": [perhaps(joined(amount, unit), [...'1.e" '])],
  // OPA rounds an amount past 64 bits.
  "units.parse_bytes": [perhaps(joined(amount, unit), [...'1.e" ']).filter((text) => !/e\d\d/i.test(text))],
  "urlquery.decode": [query],
  "urlquery.decode_object": [query],
  "regex.split": [pattern, subject],
  "regex.find_n": [pattern, subject, one(-1, 0, 2)],
  "regex.replace": [subject, pattern, madeOf([..."x$1{}", "$1", "$n", "$0"], 3)],
  "semver.compare": [version, version],
  "net.cidr_is_valid": [cidr],
};

// An error of our own is an `advice_error`, which holds the call. Only another answer could mislead a rule.
describe.skipIf(!program("opa"))("never answers otherwise than opa eval in", () => {
  test("the formats that longer runs found", async () => {
    const cases = ['"%+q", [275]', '"%#08b", [8]', '"%#08o", [-8]', '"%#+3.0x", [0]'];
    expect(await differences("sprintf", cases)).toEqual([]);
  });

  test.each(Object.entries(OPERANDS))("%s", async (name, operands) => {
    const cases = fc.sample(fc.tuple(...operands), runs(300)).map((each) => JSON.stringify(each).slice(1, -1));
    const wrong = (await differences(name, cases)).filter(([, ours]) => ours !== "[]");
    expect(wrong.slice(0, 20).map((row) => row.join("  "))).toEqual([]);
  });
});
