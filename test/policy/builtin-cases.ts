// Operands for each host built-in, as Rego text. `opa eval` supplies the expected answers.

const quoted = (...texts) => texts.map((text) => JSON.stringify(text));
const cross = (...lists) => lists.reduce((rows, list) => rows.flatMap((row) => list.map((item) => `${row}, ${item}`)));

const NUMBERS = "0 -7 255 9007199254740993 1.0 2.5 0.125 -19.99 1.005 999.999 1e6 1234567.5 1e21 0.00001234".split(" ");
const OTHERS = ['"é😀\\n\\"x"', '""', "true", "null", '[1, "a", null]', '{"b": {2, 1}, "a": set(), 3: 1.50}', "{}"];
const VERBS = "v s d q x X f e g G t T 5d -5d| 05d +d .0f .2f 8.3f 08.2f .3g .1e 10s -10v| .2s +v #x b o".split(" ");

const PATTERNS = quoted(
  "a",
  "a*",
  "",
  "\\b",
  "^",
  "$",
  "(?i)(?P<first>A)(x)?",
  "\\s*,\\s*",
  "\\pL+",
  ".",
  "(",
  "(?=a)",
);
const SUBJECTS = quoted("", "banana", "a, b ,c,", "é😀a\nb", "baaac");

const MOMENTS = "0 -1 1700000000123456789 1709251199000000000 1711846800000000000 951782400000000000 1.7e18".split(" ");
const ZONES = quoted("", "UTC", "America/New_York", "Europe/Berlin", "Asia/Kathmandu", "Nowhere/City");
const ZONED = [...MOMENTS, ...cross(MOMENTS, ZONES).map((pair) => `[${pair}]`), '"1"', "1.5", "1e30", "[]"];
const LAYOUTS = quoted(
  ...[
    "RFC3339",
    "RFC822Z",
    "RFC1123Z",
    "ANSIC",
    "RubyDate",
    "2006-01-02",
    "Monday, January 2 3:4:5 PM",
    "06/1/_2 03pm",
  ],
  ...["002 __2 Z07 -070000 Z07:00:00", "15:04:05.000 05,999 Janet Month _2006", ""],
);

const AMOUNTS = quoted(
  ...[
    "1",
    "10K",
    "10k",
    "1.5Mi",
    "1.5MiB",
    "2gb",
    "5m",
    "1500m",
    "1M",
    "1mi",
    "1e3K",
    "1E",
    "2Ei",
    "-1.5k",
    ".5Ki",
    "1.",
    "+2",
  ],
  ...["0.00000000005", "1b", "", "K", "1 K", "1x", '"3k"', "1.2.3", "1e-2kb", "100TIB"],
);
const VERSIONS = quoted(
  ...[
    "1.2.3",
    "1.10.0",
    "v1.2.3",
    "1.2.3-alpha",
    "1.2.3-alpha.1",
    "1.2.3-alpha.beta",
    "1.2.3-2",
    "1.2.3-11",
    "1.2.3+build",
  ],
  ...["1.2", "", " 1.2.3", "=1.2.3", "1.2.3.4", "1.2.x"],
);
const QUERIES = quoted(
  "",
  "a b+c",
  "é😀/?&=~_-.!*'()",
  "a=1&b=%C3%A9&a=2&&c&=d&e=f=g",
  "%",
  "%zz",
  "a;b",
  "__proto__=1",
);
const AFFIXES = ['"ab"', '""', '["x", "abc"]', '{"bc", "a"}', "[]", "[1]", "1"];
const COLLECTIONS = [
  ...['{"a": 1, "b": {"c": [1, 2, 3], "d": {1, 2}}}', '{"b": {"c": [2, 3]}}', '{"b": {"d": {2}}}', '{"b": {"c": {2}}}'],
  ...['{"a": 1.0}', '{"a": 2}', "{}", "[1, 2, 3]", "[1, 3]", "[2, 3]", "{1, 3}", '{1, 3, "a"}', "set()", '"a"'],
];

export const CASES = {
  sprintf: [
    ...cross(
      quoted(...VERBS.map((verb) => `%${verb}`)),
      [...NUMBERS, ...OTHERS].map((value) => `[${value}]`),
    ),
    ...cross(quoted("100%", "%% %s", "%s %s %s", "", "%[2]v %[1]v", "%[3]v", "%[2]v %v"), ['["a", 2]', "[]"]),
    ...['"%v", [123456789012345678901234567890]', '"%c", [233]', '"%v", "a"', "1, []"],
  ],
  "regex.find_n": cross(PATTERNS, SUBJECTS, ["-1", "0", "2"]),
  "regex.split": cross(PATTERNS, SUBJECTS),
  "regex.replace": cross(
    SUBJECTS,
    PATTERNS,
    quoted("-", "[$0$1$2$9]", "$first $1x $$ $ $01", "$" + "{1}x$" + "{first}"),
  ),
  "strings.any_prefix_match": cross(AFFIXES, AFFIXES),
  "strings.any_suffix_match": cross(AFFIXES, AFFIXES),
  "strings.count": cross([...SUBJECTS, "1"], quoted("a", "aa", "ana", "")),
  "crypto.sha256": [...SUBJECTS, "1"],
  "object.subset": cross(COLLECTIONS, COLLECTIONS),
  "net.cidr_is_valid": [
    ...quoted("10.0.0.0/8", "10.0.0.1/32", "10.0.0.0/33", "10.0.0.0", "010.0.0.0/8", "10.0.0.0/08", "10.0.0/8", "::/0"),
    ...quoted("2001:db8::/129", "::ffff:10.0.0.0/104", "fe80::1%eth0/64", "", "10.0.0.0/8\n"),
    "1",
  ],
  "semver.is_valid": [...VERSIONS, "1"],
  "semver.compare": cross(VERSIONS, VERSIONS),
  "units.parse": [...AMOUNTS, "1"],
  "units.parse_bytes": [...AMOUNTS, "1"],
  "urlquery.encode": QUERIES,
  "urlquery.decode": QUERIES,
  "urlquery.decode_object": QUERIES,
  "urlquery.encode_object": ['{"b": "x y", "a": ["2", "1"], "é": {"z", "y"}, "e": []}', "{}", '{"a": 1}', '"a"'],
  "time.date": ZONED,
  "time.clock": ZONED,
  "time.weekday": ZONED,
  "time.format": [
    ...ZONED,
    ...cross(MOMENTS, ZONES, LAYOUTS).map((all) => `[${all}]`),
    ...cross(MOMENTS, ['"UTC"'], quoted("RFC1123", "UnixDate", "RFC850")).map((all) => `[${all}]`),
  ],
  "time.add_date": cross(MOMENTS, ["0, 0, 0", "1, 0, 0", "0, 1, 31", "-1, -14, -400", "300, 0, 0", "0.5, 0, 0"]),
  "time.diff": cross([...MOMENTS, '[1711846800000000000, "Europe/Berlin"]'], [...MOMENTS, '[5, "Asia/Tokyo"]']),
  "time.parse_duration_ns": quoted(
    ...[
      "0",
      "1h30m",
      "-1.5h",
      "+300ms",
      "1µs",
      "2us3ns",
      ".5s",
      "1.s",
      "1d",
      "2w",
      "1y",
      "1d12h",
      "1",
      "",
      "h",
      "1h ",
      "1x",
    ],
    "9999999h",
  ),
  "time.parse_rfc3339_ns": quoted(
    ...["2024-02-29T23:59:59Z", "2024-05-15T15:00:00.123456789123-05:00", "2024-05-15T5:00:00,5+05:45", "2024-05-15"],
    ...[
      "2023-02-29T00:00:00Z",
      "2024-05-15T24:00:00Z",
      "2024-05-15T15:00:60Z",
      "2024-05-15T15:00:00",
      "2024-13-01T00:00:00Z",
    ],
    ...["2024-05-15t15:00:00z", "2024-05-15T15:00:00+25:00", "0001-01-01T00:00:00Z", "2300-01-01T00:00:00Z", ""],
  ),
  "time.parse_ns": [
    ...cross(quoted("2006-01-02", "2006-1-2", "20060102"), quoted("2024-05-15", "2024-5-1", "20240515", "2024-05-32")),
    ...cross(
      ['"2006-01-02T15:04:05"'],
      quoted("2024-05-15T15:00:00", "2024-05-15T15:00:00.25", "2024-05-15T15:00:00Z"),
    ),
    ...cross(
      ['"Jan _2 06 3:04PM"'],
      quoted("may  5 24 12:30AM", "May 15 69 12:30PM", "May 5 24 13:30PM", "May 5 24 1:30PM"),
    ),
    ...cross(['"RFC1123"'], quoted("Wed, 15 May 2024 15:00:00 GMT", "Wed, 15 May 2024 15:00:00 EST")),
    ...cross(['"2006 002"'], quoted("2024 366", "2023 366", "2024 060")),
    ...cross(['"2006 05.000 -0700"'], quoted("2024 01.250 -0330", "2024 01.25 +0000", "2024 01.250 Z")),
    '"RFC822Z", "15 May 24 15:00 +0200"',
    '"Monday, January 2, 2006", "Wednesday, May 15, 2024"',
  ],
  trace: ['"a note"', '""', "1"],
  "yaml.unmarshal": [
    ...quoted(
      "",
      "---\nkind: Pod # note\nspec:\n  containers:\n  - image: app:1.2.3\n    args: [a, 'b c', \"d\\n\"]\n    cpu: 500m\n",
      "on: [push]\r\nprivileged: yes\r\nroot: Off\r\nuser: ~\r\n80: http\r\n",
      "run: |\n  a\n    b\n\nfolded: >-\n  c\n  d\nlast: |\n  e",
      "[0, -7, 1.50, 9007199254740993, 2001-12-14, 1:30, '010', é]",
      '{"a":1,"b":{"c":[true,null]}}',
      "a: [",
      "a: b: c",
      "'a''",
    ),
    "1",
  ],
};
