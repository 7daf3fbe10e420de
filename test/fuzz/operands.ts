// Operands for every built-in: of the types that it declares, of any other, and in the notation that it parses.

import fc from "fast-check";
import { ExactNumber } from "../../src/base/json/value.ts";
import { damaged, madeOf } from "./texts.ts";

const one = fc.constantFrom;
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));
const perhaps = (texts, pieces) => fc.oneof(texts, damaged(texts, pieces));

const directive = joined(
  one("%", "a%"),
  madeOf("-+# 0", 2),
  one("", "", "1", "8"),
  one("", "", ".", ".0", ".2", ".12"),
  one("", "", "", "[1]", "[3]"),
  one(..."vvssddffqxXegbocTt%UOp"),
);
const operand = fc.oneof(
  fc.integer({ min: -300, max: 300 }),
  fc.integer().map((n) => n / 1000),
  one(0.5, 2.5, 1e-7, 1.5e22, true, null, ["a", 1], { k: "v" }),
  madeOf("aé\"'`\n😀\u{1fae9} ", 4),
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
const query = madeOf([..."ab=&+;% é", "%20", "%3D", "%C3%A9", "%ff"]);
const REGEX_PIECES = String.raw`(a) (?P<n>b) (?<m>a) [^a] \b \B (?i) (?s) (?m) (?U) (?=a) \w \s \S \pL \p{Greek} \C \Qa.\E \z \Z \1 \x41 {2} {,2} {1001} [[:alpha:]] [a-] []a] \_`;
const pattern = madeOf([..."ab.*+?|^$é(\0", ...REGEX_PIECES.split(" ")], 4);
const subject = madeOf("abAéÉ😀 \n\0\v", 6);
const yaml = fc.string({
  unit: fc.constantFrom(
    ..."a¦k: ¦c:¦- ¦\n¦\n  ¦ ¦\t¦[¦]¦{¦}¦, ¦? ¦ #¦'¦\"¦\\¦|\n  ¦>-\n  ¦1¦0¦.¦e¦_¦x¦on¦~¦---\n¦<<¦&a ¦*a¦!!str ¦é".split(
      "¦",
    ),
  ),
  maxLength: 8,
});
const version = perhaps(joined(one("1.0.", "1.2.", "10.0."), one("0", "3"), one("", "-a", "-a.1", "-2", "+b")), [
  ..."0.-+va",
]);
const cidr = perhaps(one("10.0.0.0/8", "1.2.3.4/32", "::1/128", "2001:db8::/32", "::ffff:1.2.3.4/96"), [
  ..."019:./f% ",
]);

const exact = (text) => new ExactNumber(text);
const EDGES = `0 -0 -0.0 1 -1 -1000 2 8 10 16 2.0 0.5 -0.5 1.5 -2.5 0.1 0.2 0.30 0.3 3e-1 1.1 19.99 19.90 19.9 1e2 100 1E+2 1e-7 1e21 1e300
  1e-300 1e999 2147483647 2147483648 -2147483649 4294967296 9007199254740993 9223372036854775807 9223372036854775808
  -9223372036854775808 18446744073709551617 1700000000123456789 123456789012345678901234567890 0.49999999999999994`;
const SPELLINGS = "0.3 0.30 3e-1 19.9 19.90 1.99e1 0 -0 7 7.0 0.7e1".split(" ").map(exact);
const small = fc.integer({ min: -2, max: 6 });
const number = fc.oneof(
  small,
  one(...EDGES.split(/\s+/).map(exact)),
  fc.integer({ min: -1e6, max: 1e6 }).map((cents) => cents / 100),
  fc.oneof(fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true })),
);
const text = fc.oneof(
  one("", "a", "b", "ab", "a/b", "0"),
  madeOf("ab", 5),
  madeOf([...'abAé😀\u{1fae9}ßİǅᾳΣ\uffff\ufffd<&"\\/ \t\n\0\x7f\x85\xa0\u2028\ufeff'], 5),
  fc.string({ unit: "binary", maxLength: 3 }),
);
const scalar = fc.oneof(one(null, true, false), number, text);
const key = fc.oneof({ weight: 4, arbitrary: one("a", "b", "0", "é") }, scalar);

const arrayOf = (item) => fc.array(item, { maxLength: 4 });
const setOf = (item) => arrayOf(item).map((items) => new Set(items));
const objectOf = (keys, item) =>
  fc
    .uniqueArray(fc.tuple(keys, item), {
      maxLength: 3,
      selector: ([name]) => (name instanceof ExactNumber ? +name + 0 : name),
      comparator: "SameValueZero",
    })
    .map((entries) => new Map(entries));
const nested = (item) => fc.oneof(scalar, small, arrayOf(item), setOf(item), objectOf(key, item));
const member = nested(fc.oneof(scalar, small));
const anything = nested(member);

/** `type` is as `opa capabilities` declares it. */
function ofType(type, any = anything) {
  if (type.type === "any") return type.of ? fc.oneof(...type.of.map((each) => ofType(each, any))) : any;
  if (type.type === "set") return setOf(ofType(type.of ?? { type: "any" }, member));
  if (type.type === "object") return objectOf(key, ofType(type.dynamic?.value ?? { type: "any" }, member));
  if (type.type !== "array") return { string: text, number, boolean: fc.boolean(), null: one(null) }[type.type];
  return type.static ? fc.tuple(...type.static.map((each) => ofType(each))) : arrayOf(ofType(type.dynamic, member));
}

const numeral = perhaps(joined(amount, one("", "", "0", "e2", "E-400")), [..."+-.e_x, ", "Inf", "NaN", "0x", "p1"]);
const json = perhaps(fc.oneof(fc.json({ maxDepth: 2 }), one('{"a":1,"a":2}', '"\\ud83d"', " [1.0e1, -0] ")), [
  ...'{}[],"\\0-. \n\0\ufeff',
  " more",
  "set()",
]);
const base64 = perhaps(
  text.map((each) => Buffer.from(each).toString("base64")),
  [..."=-_+/\n\r A"],
);
const address = fc.oneof(
  one("10.1.2.3", "1.2.3.4", "::1", "::", "::ffff:10.1.2.3", "::ffff:a01:203", "2001:db8::1", "0.0.0.0"),
  fc.ipV4(),
  fc.ipV6(),
);
const network = fc.oneof(cidr, joined(address, one("/0", "/8", "/31", "/32", "/64", "/80", "/96", "/104", "/128")));
/** Each piece of a glob, with texts that it could match. */
const GLOB_PIECES = Object.entries({
  ...Object.fromEntries([..."ab/.$(é,-!]}", "ab", "/a/", "[", "{"].map((word) => [word, [word]])),
  ...{ "*": ["", "a", "ab", "é", "\n"], "**": ["", "a/b", "/", "b.a"], "?": ["a", "é", "/"], "\\*": ["*"] },
  ...{ "[ab]": ["a", "b"], "[!a]": ["b", "é"], "[a-c]": ["c"], "[!a-c]": [".", "é"], "[a-cx]": ["x"], "[é]": ["é"] },
  ...{ "{a,b}": ["a", "b"], "{a,ab}": ["a", "ab"], "{a*,b}": ["ab", "b"], "{,a}": ["", "a"], "{a,{b,?}}": ["b"] },
  ...{ "{a/**,*.b}": ["a/b", "a.b"], "{b,a*}": ["b", "aa"], "{a*,b*}": ["ab", "b"], "{a**a,*b}": ["a", "aa"] },
}).map(([piece, texts]) => ({
  weight: piece[0] === "*" ? 5 : 1,
  arbitrary: fc.tuple(one(piece), one(...texts)),
}));
const glob = fc.array(fc.oneof(...GLOB_PIECES), { maxLength: 6 }).chain((pieces) => {
  const [source, sample] = [0, 1].map((side) => pieces.map((piece) => piece[side]).join(""));
  const path = perhaps(one(sample), [..."ab/.é\n"]);
  return fc.tuple(one(source), one([], ["/"], ["/", "."], null), path);
});
const tree = objectOf(one("a", "b", "0"), fc.oneof(small, arrayOf(small), objectOf(one("a", "b"), member)));
const steps = fc.array(one("a", "b", "0", 0, 1, -1), { maxLength: 3 });
const pointers = arrayOf(fc.oneof(steps, madeOf([..."ab0/", "~1"], 4)));
const node = one("a", "b", "c", 1);
const zoned = fc.oneof(
  ns,
  fc.tuple(ns, one("", "UTC", "America/New_York", "Asia/Kathmandu", "utc", "+02:00", "EST", "Local")),
);
const alike = fc.oneof(...[number, text, arrayOf(small), member].map((each) => fc.tuple(each, each)));

/** Operands that random ones of the right types would seldom be. */
const NOTATIONS = {
  sprintf: [
    fc.array(directive, { minLength: 1, maxLength: 2 }).map((all) => all.join("")),
    fc.array(operand, { maxLength: 2 }),
  ],
  "time.parse_rfc3339_ns": [stamp],
  "time.parse_ns": [one("2006-01-02T15:04:05Z07:00", "2006-1-2T3:4:5.999-07:00", "2006-01-_2T15:04:05.0Z"), stamp],
  "time.format": [fc.tuple(ns, one("UTC", ""), layout)],
  "time.parse_duration_ns": [perhaps(joined(amount, one("h", "ms", "µs", "h30m", "")), [..."1.hms "])],
  "units.parse": [perhaps(joined(amount, unit), [...'1.e" '])],
  "units.parse_bytes": [perhaps(joined(amount, unit), [...'1.e" '])],
  "urlquery.decode": [query],
  "urlquery.decode_object": [query],
  "regex.split": [pattern, subject],
  "regex.find_n": [pattern, subject, one(-1, 0, 2)],
  "regex.replace": [subject, pattern, madeOf([..."x$1{}", "$1", "$n", "$0"], 3)],
  "semver.compare": [version, version],
  "net.cidr_is_valid": [cidr],

  "semver.is_valid": [version],
  "yaml.unmarshal": [yaml],
  "regex.match": [pattern, subject],
  "regex.is_valid": [pattern],
  "regex.find_all_string_submatch_n": [pattern, subject, one(-2, -1, -1, 0, 2)],
  "glob.match": glob,
  "net.cidr_contains": [network, fc.oneof(network, perhaps(address, [..."0:.%f"]))],
  "net.cidr_intersects": [network, network],
  "json.is_valid": [json],
  "json.unmarshal": [json],
  "json.filter": [tree, pointers],
  "json.remove": [tree, pointers],
  "object.get": [tree, steps, scalar],
  "object.union": [tree, tree],
  "object.union_n": [arrayOf(tree)],
  "graph.reachable": [objectOf(node, fc.oneof(arrayOf(node), setOf(node), one(null))), arrayOf(node)],
  "base64.decode": [base64],
  "base64.is_valid": [base64],
  "base64url.decode": [base64],
  "strings.replace_n": [objectOf(madeOf("ab.", 2), madeOf("ab$&", 2)), madeOf("ab.")],
  "urlquery.encode_object": [objectOf(text, fc.oneof(text, arrayOf(text), setOf(text)))],
  "time.add_date": [ns, small, small, small],
  "time.clock": [zoned],
  "time.date": [zoned],
  "time.diff": [zoned, zoned],
  "time.weekday": [zoned],
  "internal.member_2": [one(...SPELLINGS), setOf(one(...SPELLINGS))],
  "numbers.range": [small, small],
  "array.slice": [arrayOf(scalar), small, small],
  substring: [text, small, small],
  format_int: [number, one(2, 8, 10, 16)],
  to_number: [numeral],
};

/** Lists of operands for a built-in that declares these types. */
export function operandsFor(name, types) {
  const declared = fc.tuple(...types.map((type) => ofType(type)));
  const isComparison = /^(equal|eq|neq|[gl]te?)$/.test(name);
  const notation = NOTATIONS[name] ?? (isComparison ? alike : declared);
  const usual = Array.isArray(notation) ? fc.tuple(...notation) : notation;
  const mistyped = fc
    .tuple(usual, fc.nat(), anything)
    .map(([operands, at, other]) =>
      operands.map((operand, index) => (index === at % operands.length ? other : operand)),
    );
  return fc.oneof({ weight: 3, arbitrary: usual }, declared, mistyped);
}
