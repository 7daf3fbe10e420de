// A constant that a built-in cannot read fails on every call, and one that the library cannot read matches nothing.

import { writeJson } from "../../base/json/value.ts";
import { invalidBundle } from "../../policy/archive.ts";
import type { Refusal } from "../refusal.ts";
import type { RegoTerm } from "../rego/ast.ts";
import { calleeOf, type Use } from "../rego/uses.ts";
import { type Constant, isConstant, stepInto, type Values } from "../rego/values.ts";
import type { Stage } from "../stage.ts";
import { isFiltered, showConstant } from "./constants.ts";

interface Syntax {
  what: string;
  fix: string;
  /** Rego that holds for a good `text`. */
  test: string;
  /** A function, its operand, and where in that the text is: every member of a list, or one by its position. */
  operands: [callee: string, operand: number, member?: "each" | number][];
}

const MOMENT = "1700000000000000000";
const WRITTEN = `time.format([${MOMENT}, "UTC", text])`;
const GO_LAYOUT = "not regex.match(`YY|yy|\\b(MM|DD|dd|HH|hh)\\b|%[A-Za-z]`, text)";
const LAYOUT_FIX = 'write how Go shows its reference time, such as "2006-01-02 15:04:05", or "RFC3339"';

const first = (...names: string[]): Syntax["operands"] => names.map((name) => [name, 0]);

const SYNTAXES: Syntax[] = [
  {
    what: "a regular expression",
    fix: "use RE2, which has no lookaround or back-references; escape a literal ( [ * or +, and put the pattern in backticks, with (?i) in place of /.../i",
    // In double quotes, \b is a backspace and not a word boundary.
    test: 'regex.is_valid(text); not contains(text, "\\b"); not regex.match(`^/.+/(i|g|gi|ig)$`, text)',
    operands: [
      ...first("regex.match", "regex.split", "regex.find_n", "regex.find_all_string_submatch_n"),
      ["regex.replace", 1],
    ],
  },
  {
    what: "a glob",
    fix: "close each [ and {, or put a backslash before it",
    test: 'is_boolean(glob.match(text, [], "")); bare := regex.replace(text, `\\\\.|\\[[^\\]]*\\]`, ""); strings.count(bare, "{") <= strings.count(bare, "}")',
    operands: first("glob.match"),
  },
  {
    what: "a CIDR range",
    fix: 'write one such as "10.0.0.0/8", or "10.0.0.1/32" for one address',
    test: "net.cidr_is_valid(text)",
    operands: [
      ...first("net.cidr_contains", "net.cidr_intersects"),
      ["net.cidr_intersects", 1],
      ["lib.ip_in", 1, "each"],
    ],
  },
  {
    what: "an IP address or range",
    fix: 'write one such as "10.0.0.1"',
    test: 'is_boolean(net.cidr_contains("0.0.0.0/0", text))',
    operands: [["net.cidr_contains", 1]],
  },
  {
    what: "a host pattern",
    fix: 'write "example.com" or "*.example.com", with no scheme, port or path',
    test: 'data.lib.clean_host(trim_prefix(text, "*.")) != null',
    operands: ["lib.host_in", "lib.url_in", "lib.email_in"].map((name) => [name, 1, "each"]),
  },
  {
    what: "an absolute path",
    fix: 'write a folder such as "/srv/project", with no wildcard',
    test: 'data.lib.clean_path(text) != null; not contains(text, "*")',
    operands: [["lib.path_within", 1]],
  },
  {
    what: "a layout that gives a date",
    fix: LAYOUT_FIX,
    test: `${GO_LAYOUT}; time.parse_ns(text, ${WRITTEN})`,
    operands: first("time.parse_ns"),
  },
  {
    what: "a time layout",
    fix: LAYOUT_FIX,
    test: `${GO_LAYOUT}; ${WRITTEN} != text`,
    operands: [["time.format", 0, 2]],
  },
  {
    what: "a time zone",
    fix: 'write one such as "Europe/Paris" or "UTC"',
    test: `text != "Local"; time.date([${MOMENT}, text])`,
    operands: [
      ...["time.clock", "time.date", "time.weekday", "time.format", "time.diff"].map(
        (name): Syntax["operands"][number] => [name, 0, 1],
      ),
      ["time.diff", 1, 1],
    ],
  },
  ...(
    [
      ["time.parse_rfc3339_ns", "an RFC 3339 time", "2030-01-07T12:00:00Z"],
      ["time.parse_duration_ns", "a duration", "1h30m"],
      ["units.parse", "an amount", "10K"],
      ["units.parse_bytes", "a size", "10MB"],
      ["to_number", "a number", "1000.5"],
    ] as const
  ).map(([name, what, example]) => ({
    what,
    fix: `write one such as "${example}"`,
    test: `${name}(text)`,
    operands: first(name),
  })),
  {
    what: "a semantic version",
    fix: 'write one such as "1.2.0"',
    test: 'semver.compare(text, "1.0.0")',
    operands: [...first("semver.compare"), ["semver.compare", 1]],
  },
];

/** For each syntax, the positions of the texts that are good. */
const QUERY = `[${SYNTAXES.map(({ test }, at) => `{at | some at, text in input[${at}]; ${test}}`).join(",\n")}]`;

function textsOf(use: Use, { operands }: Syntax, values: Values): { term: RegoTerm; texts: Constant[] }[] {
  const call = calleeOf(use);
  return operands.flatMap(([callee, operand, member]) => {
    const term = call?.name === callee && call.operands[operand];
    if (!term) return [];
    const texts = values
      .of(term, use.scope)
      .flatMap((each) => (member === "each" ? stepInto(each, null) : [each]))
      .filter(isConstant)
      .map((each) =>
        typeof member === "number" ? { ...each, value: Array.isArray(each.value) && each.value[member] } : each,
      )
      // Empty text is what a rule gives as a default.
      .filter(({ value }) => typeof value === "string" && value !== "");
    return texts.length > 0 ? { term, texts } : [];
  });
}

export async function patternRefusals(uses: Use[], values: Values, stage: Stage): Promise<Refusal[]> {
  const found = SYNTAXES.map((syntax) =>
    uses.flatMap((use) => textsOf(use, syntax, values).map((each) => ({ ...each, use }))),
  );
  const distinct = found.map((list) => [...new Set(list.flatMap(({ texts }) => texts.map(({ value }) => value)))]);
  if (distinct.every((texts) => texts.length === 0)) return [];

  const library = stage.modules
    .filter(({ name }) => name.startsWith("countersign/lib/"))
    .flatMap(({ name }) => ["-d", name]);
  const { ok, stdout, stderr } = await stage.opa(["eval", "-I", "-f", "raw", ...library, QUERY], writeJson(distinct));
  if (!ok) throw invalidBundle(`opa could not check the patterns: ${stdout}${stderr}`.trim());
  const positions: number[][] = JSON.parse(stdout);

  return SYNTAXES.flatMap(({ what, fix }, at) => {
    const good = new Set(positions[at]?.map((position) => distinct[at]?.[position]));
    return (found[at] ?? []).flatMap(({ use, term, texts }) => {
      const bad = texts.filter(({ value }) => !good.has(value));
      if (bad.length === 0 || (bad.length < texts.length && isFiltered(term, use))) return [];
      return bad.map((text) => ({
        file: use.file,
        line: use.line,
        message: `${showConstant(text)} is not ${what}; ${fix}`,
      }));
    });
  });
}
