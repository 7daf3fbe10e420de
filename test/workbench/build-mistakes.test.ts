import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { buildBundle } from "../../src/workbench/build.ts";
import { countersign } from "../support/command.ts";
import { program } from "../support/needs.ts";
import { folderOf, rego } from "./build-folder.ts";

const text = { type: "string" };
const object = (properties, more) => ({ type: "object", properties, ...more });
const TOOLS = Object.entries({
  refund: object({ amount: { type: "number" }, currency: { enum: ["USD", "EUR"] }, force: { type: "boolean" } }),
  send_email: object({ recipients: { type: "array", items: text }, body: text, price: text }),
  place_order: object(
    {
      items: { type: "array", items: { $ref: "#/$defs/item" } },
      address: { anyOf: [object({ country: text }), { type: "null" }] },
    },
    {
      $defs: {
        item: object({ quantity: { type: "integer" }, parts: { type: "array", items: { $ref: "#/$defs/item" } } }),
      },
    },
  ),
  deploy: {
    allOf: [object({ labels: { type: "object" }, size: { type: ["string", "number"] } })],
    oneOf: [object({ stage: { const: "production" }, ticket: text }), object({ stage: { const: "staging" } })],
  },
  ping: undefined,
}).map(([name, parameters]) => ({ type: "function", function: { name, parameters } }));

const DATA = {
  limits: { refund: 500, default: 5 },
  quoted: "500",
  empty: [],
  blocked: ["refund", "send_emial"],
  money: ["refund"],
  currencies: ["EUR", "GBP"],
  ranges: ["10.0.0.0/8", "192.168.0.0/33"],
  filters: [
    { tool: "refund", kind: "regex", pattern: "^a+$" },
    { tool: "deploy", kind: "glob", pattern: "*.txt" },
  ],
};
const HELPERS = rego(
  "import data.lib",
  "args := input.call.arguments",
  'is_refund if input.call.name == "refund"',
  "secret_pattern := `(?<=key=)\\w+`",
  "matches(pattern) if regex.match(pattern, args.body)",
  "over(name, limit) if lib.argument(name) > limit",
  "limit_of(kind) := data.limits[kind] if true else := 5",
  'copies := object.get(args, "amount", 1)',
  'is_large(value) if value == "large"',
  "is_large(value) if { is_number(value); value > 5 }",
);

/** A condition, words of its refusal, and the file that is blamed if that is not its own. */
const REFUSED = [
  ["args.amount > data.caps.max", "data.caps does not exist; data has limits"],
  ["args.amount > data.limits.max", "data.limits.max does not exist; data.limits has refund, default"],
  ['args.amount > object.get(data.limits, "refnd", 9000)', "did you mean data.limits.refund?"],
  ['lower(input.call.name) == "refnud"', 'did you mean "refund"?'],
  ["not data.frozen", "data.frozen does not exist"],
  ["some f in data.filters; f.patern == args.body", "did you mean data.filters[_].pattern?"],
  ["data.money.refund", "data.money is of type array"],
  ['regex.match("(rm", args.body)', '"(rm" is not a regular expression'],
  ['regex.match("\\bdrop\\b", args.body)', "put the pattern in backticks"],
  ["regex.match(secret_pattern, args.body)", "(in secret_pattern) is not a regular expression"],
  [
    "some f in data.filters; f.tool == input.call.name; regex.match(f.pattern, args.ticket)",
    '"*.txt" (in data.filters',
  ],
  ['matches("[a-")', '"[a-" is not a regular expression', "helpers"],
  ['glob.match("[a", [], args.body)', "is not a glob"],
  ['glob.match("*.{pem,key", [], args.body)', "is not a glob"],
  ['net.cidr_contains("10.0.0.1", args.body)', "is not a CIDR range"],
  ["lib.ip_in(args.body, data.ranges)", '"192.168.0.0/33" (in data.ranges) is not a CIDR range'],
  ['lib.url_in(args.body, ["https://example.com"])', "is not a host pattern"],
  ['lib.path_within(args.body, "etc")', "is not an absolute path"],
  ['time.parse_ns("YYYY-MM-DD", args.body) > 0', "is not a layout"],
  ['time.clock([time.now_ns(), "Europe/Pariss"])[0] > 17', "is not a time zone"],
  ['time.now_ns() > time.parse_rfc3339_ns("2030-01-07")', "is not an RFC 3339 time"],
  ['args.amount > time.parse_duration_ns("2 hours")', "is not a duration"],
  ['input.call.name == "refnud"', 'no tool is named "refnud"; did you mean "refund"?'],
  ['name := input.call.name; name in {"refund", "sendEmail"}', 'did you mean "send_email"?'],
  ["input.call.name in data.blocked", 'no tool is named "send_emial" (in data.blocked)'],
  ['{"wipe_disk", "ping"}[input.call.name]', "use one of refund, send_email"],
  ['some call in input.history; call.name == "deplyo"', 'did you mean "deploy"?'],
  ['input.call.name == "refund"; input.call.name == "deploy"', 'no call is named both "refund" and "deploy"'],
  ["args.amuont > 500", "did you mean input.call.arguments.amount?"],
  ['is_refund; lib.exceeds(lib.argument("total"), 5)', "arguments.total is not in the schema of refund"],
  ['input.call.name in data.money; object.get(args, "body", "") == "a"', "has amount, currency, force"],
  ['a := args.address; a.contry == "KP"', "did you mean input.call.arguments.address.country?"],
  ['object.get(input.call, ["arguments", "address", "county"], "") == "KP"', "address.country?"],
  ["some item in args.items; item.parts[_].quantty > 5", "items[_].parts[_].quantity?"],
  ['input.call.name == "place_order"; args.items.quantity > 5', "write `some item in input.call.arguments.items`"],
  ['is_refund; args.amount > "500"', "so they have no order; write the number without quotes"],
  [
    'is_refund; is_number(args.amount); lib.argument("amount") >= data.quoted',
    '"500" (in data.quoted) is of type string',
  ],
  ['is_refund; over("amount", "9")', '"9" is of type string', "helpers"],
  ["lib.at_most(args.amount, data.quoted)", "lib.at_most takes number there"],
  ['input.call.name == "send_email"; args.price > 500', "convert the text with to_number"],
  ['input.call.name == "send_email"; args.price > "500"', '"1000" is less than "500"'],
  ['args.amount > "500"', "so they have no order"],
  ['count(args.recipients) > "5"', "the result of count is of type number"],
  ['is_refund; startswith(args.amount, "9")', "startswith takes string there, but input.call.arguments.amount is"],
  ['endswith(args.recipients, "@example.com")', "test the members with `in` or `some`"],
  ['"password" in args.body', "`in` needs a collection"],
  ["data.money[input.call.name]", "test membership with `in`"],
  ['args.force == "true"', "write true or false without quotes"],
  ['args.currency == "usd"', 'is never "usd"; did you mean "USD"?'],
  ['args.stage != "prod"', 'use one of "production", "staging"'],
  ['args.currency in {"USD", "YEN"}', 'is never "YEN"'],
  ['contains(lower(args.body), "DROP TABLE")', 'write "drop table"'],
  ['time.weekday(time.now_ns()) == "sunday"', 'did you mean "Sunday"?'],
  ['input.action.risk_tier == "hihg"', 'did you mean "high"?'],
  ['regex.match("/drop/i", args.body)', "(?i) in place of /.../i"],
  ['regex.match(args.body, "(?i)drop")', "takes the pattern first"],
  ['glob.match(args.body, ["/"], "/etc/**")', "takes the pattern first"],
  ['lib.exceeds(500, lib.argument("amount"))', "takes the value first"],
  ['regex.match("DROP|DELETE", lower(args.body))', "start the pattern with (?i)"],
  ['lib.path_within(args.body, "/etc/*")', "with no wildcard"],
  ['startswith(args.currency, "us")', 'which is one of "USD", "EUR"'],
  ['startswith(input.call.name, "plase_")', 'did you mean "place_"?'],
  ['"froce" in object.keys(args)', "did you mean input.call.arguments.force?"],
  ['"tools" in lib.origins(args.body)', 'did you mean "tool"?'],
  ['time.weekday(input.time.unix_ms) == "Sunday"', "write time.now_ns()"],
  ['time.clock([input.time.unix_ms, "UTC"])[0] > 17', "write time.now_ns()"],
  ['time.clock([time.now_ns(), "Local"])[0] > 17', "is not a time zone"],
];

const ACCEPTED = [
  'glob.match(args.body, ["/"], "/etc/passwd"); regex.match("/usr/bin/", args.body)',
  'regex.match("(?i)DROP", lower(args.body)); regex.match(`(?P<N>\\S)[A-Za-z]\\p{Greek}\\x2F`, lower(args.body))',
  'startswith(args.currency, "US"); startswith(input.call.name, "delete_"); endswith(input.call.name, "_email")',
  '"force" in object.keys(args); "user" in lib.origins(args.body)',
  "time.clock(input.time.unix_ms * 1000000)[0] > 17",
  'args.amount > limit_of("unlisted")',
  "args.amount > data.limits[input.call.name]",
  'args.amount > object.get(data.limits, "max", 5)',
  "input.call.name in data.empty; some entry in data.empty; entry.name == args.body",
  'some f in data.filters; f.kind == "regex"; regex.match(f.pattern, args.body)',
  "regex.match(`\\bdrop\\b`, args.body); regex.match(args.body, args.price)",
  'glob.match("*.{pem,key}", [], args.body); glob.match(`\\{[{]*`, [], args.body)',
  'lib.url_in(args.body, ["*.example.com", "10.0.0.1"]); lib.ip_in(args.body, ["::1/128"])',
  'time.parse_ns("2006-01-02", args.body) > time.parse_ns("RFC3339", args.price)',
  'time.format([time.now_ns(), "Europe/Paris", "15:04"]) > "17:00"',
  'input.call.name == "ping"; args.anything.at_all == 1',
  'input.call.name != "refund"; args.body == "a"',
  'not is_refund; args.body == "a"',
  'input.call.name == "deploy"; args.labels.team == "a"; args.ticket == "b"; args.size > 5; args.size == "big"',
  'input.call.name == "deploy"; copies > 5',
  'input.call.name in {"refund", "send_email"}; args.body == "a"',
  'is_refund; some key in ["amount", "body"]; args[key] == 1',
  'is_refund; is_string(args.amount); startswith(args.amount, "9")',
  "is_refund; is_large(args.amount)",
  'is_refund; lib.argument("amount") == null; args.currency != ""; args.force in {true, "true"}',
  'is_refund; object.get(args, "currency", "none") == "none"',
  "is_refund; args.currency in data.currencies",
  'is_refund; some call in input.history; call.name == "send_email"; call.arguments.body == "a"',
  'some key, value in args; key == "x"; value == "y"',
  'args.items[0].quantity * 2 > 5; "a" in args.recipients; "user" in input.origins[args.body]',
];

const filesOf = (conditions) => ({
  "helpers.rego": HELPERS,
  "data.json": JSON.stringify(DATA),
  "tools.json": JSON.stringify(TOOLS),
  ...Object.fromEntries(
    conditions.map((condition, at) => [
      `${at}.rego`,
      rego("import data.lib", `block contains "x" if { ${condition} }`),
    ]),
  ),
});

describe.skipIf(!program("opa"))("a build with tools", () => {
  let lines = [];
  beforeAll(async () => {
    const dir = folderOf(filesOf(REFUSED.map(([condition]) => condition)));
    const error = await buildBundle(dir).catch((thrown) => thrown);
    lines = error.message?.replaceAll(join(dir, "/"), "").split("\n") ?? [];
  }, 60_000);

  test.each(REFUSED.map(([condition, words, file], at) => [condition, words, file, at]))(
    "refuses %s",
    (_condition, words, file, at) => {
      const own = lines.filter((line) => line.startsWith(file ? `${file}.rego:` : `${at}.rego:3: `));
      expect(own).toContainEqual(expect.stringContaining(words));
      if (!file) expect(own).toHaveLength(1);
    },
  );

  test("accepts rules that only resemble those", async () => {
    await expect(buildBundle(folderOf(filesOf(ACCEPTED)))).resolves.toBeInstanceOf(Uint8Array);
  }, 60_000);

  test("reads rules whose lines end in a bare carriage return", async () => {
    const dir = folderOf({ "a.rego": 'package countersign\r# A comment.\rblock contains "x" if data.absent\r' });
    await expect(buildBundle(dir)).rejects.toThrow(/a.rego:3: data.absent does not exist/);
  });

  test("takes the tools from another file, and checks no names without any", async () => {
    const dir = folderOf({ "policy.rego": rego('block contains "x" if input.call.name == "refnud"') });
    const tools = join(folderOf({ "mine.json": JSON.stringify(TOOLS) }), "mine.json");
    await expect(buildBundle(dir, { tools })).rejects.toThrow(/policy.rego:2: no tool is named/);
    await expect(buildBundle(dir)).resolves.toBeInstanceOf(Uint8Array);
  });
});

describe.skipIf(!program("opa"))("a rule that doubts more calls than it means to", () => {
  const dir = folderOf({
    "policy.rego": rego(
      "args := input.call.arguments",
      'block contains "late" if { startswith(args.path, "/etc"); is_read }',
      'block contains "early" if { is_read; startswith(args.path, "/root") }',
      "amount := to_number(args.amount) if true else := 0",
      "guarded := to_number(args.amount) if regex.match(`^[0-9]+$`, args.amount) else := 0",
      'is_read if input.call.name == "read"',
      'block contains "named" if { startswith(args.path, "/var"); input.call.name == "read" }',
      'guest if startswith(input.request.user_id, "guest")',
      'named if { input.request.user_id != null; startswith(input.request.user_id, "guest") }',
    ),
    "a.cases.yaml": "cases: [{name: a, call: {name: copy, arguments: {path: [a]}}, expect: ACT}]",
  });

  test("builds, with a warning that says how to mend it", async () => {
    const { code, stderr } = await countersign(["policy", "build", dir, "--out", join(folderOf({}), "out.tar.gz")]);
    expect([code, ...stderr.trim().split("\n")]).toEqual([
      0,
      expect.stringMatching(/policy.rego:3: startswith gives advice_error .* test of the tool first/),
      expect.stringMatching(/policy.rego:5: to_number gives advice_error .* test the value first/),
      expect.stringMatching(/policy.rego:9: startswith gives advice_error when input.request.user_id is null/),
    ]);
  });

  test.each([
    ["test", []],
    ["eval", ["copy", '{"path": ["a"]}']],
  ])("is explained by policy %s", async (command, call) => {
    const { stdout } = await countersign(["policy", command, dir, ...call]);
    expect(stdout).toMatch(/advice_error: .*startswith.*test of the tool first.*test the value first/s);
  });
});
