// Runs a folder's Rego tests, and its cases on both engines.

import { sameJson } from "../../json/canonical.ts";
import { writeJson } from "../../json/value.ts";
import { invalidBundle } from "../../policy/archive.ts";
import { loadBundle } from "../../policy/bundle.ts";
import { describeReason, type Reason } from "../../receipts/verdict.ts";
import { buildBundle } from "../build.ts";
import { type Stage, withStage } from "../stage.ts";
import { Bench, type Tried } from "./bench.ts";
import { type Case, readCases } from "./cases.ts";
import { describeOpaError, type OpaError, type Reference, referenceRulings } from "./reference.ts";
import { toolsFor } from "./tools.ts";

export interface TestResult {
  file: string;
  /** The file, with a line. */
  place: string;
  name: string;
  status: "passed" | "failed" | "skipped";
  failures: string[];
}

interface RegoResult {
  name: string;
  location: { file: string; row: number };
  fail?: boolean;
  skip?: boolean;
  error?: OpaError;
  /** What it printed, in base 64. */
  output?: string;
  sub_results?: Record<string, RegoResult>;
}

const failedParts = ({ sub_results = {} }: RegoResult): string[] =>
  Object.values(sub_results).flatMap((part) => (part.fail ? [`it fails for ${part.name}`, ...failedParts(part)] : []));

async function runRegoTests(stage: Stage): Promise<TestResult[]> {
  if (!stage.modules.some(({ name }) => name.endsWith("_test.rego"))) return [];
  const { ok, stdout, stderr } = await stage.opa(["test", "--bundle", ".", "--format", "json", "--timeout", "60s"]);
  if (!ok && !stdout.startsWith("[")) throw invalidBundle(stage.restorePaths(stdout + stderr).trim());
  return ((JSON.parse(stdout || "null") ?? []) as RegoResult[]).map((result) => {
    const { name, location, fail, skip, error, output = "" } = result;
    const file = stage.restorePaths(location.file);
    const why = error ? [describeOpaError(stage, error)] : failedParts(result);
    const printed = Buffer.from(output, "base64").toString().split("\n").filter(Boolean);
    const failures = fail || error ? [...(why.length > 0 ? why : ["it is false or undefined"]), ...printed] : [];
    const status = failures.length > 0 ? "failed" : skip ? "skipped" : "passed";
    return { file, place: `${file}:${location.row}`, name, status, failures };
  });
}

const listed = (reasons: Reason[]): string => reasons.map(describeReason).join("; ");
const sorted = (terms: object[]): string[] => terms.map((term) => writeJson(Object.entries(term).sort())).sort();

function unmet({ expect, reasons = [], approval }: Case, tried: Tried): string[] {
  if (tried.verdict !== expect) return [`expected ${expect}, got ${tried.verdict} (${listed(tried.reasons)})`];
  const failures = reasons
    .filter((wanted) => !tried.reasons.some(({ code, message }) => wanted === code || wanted === message))
    .map((wanted) => `expected the reason ${JSON.stringify(wanted)}, got ${listed(tried.reasons)}`);
  if (approval && !sameJson(sorted(approval), sorted(tried.ruling.approval))) {
    failures.push(`expected the approval ${writeJson(approval)}, got ${writeJson(tried.ruling.approval)}`);
  }
  // An ASK that a broken rule caused would otherwise pass for the one that was meant.
  if (!reasons.includes("advice_error")) failures.push(...tried.ruling.errors.map((error) => `advice_error: ${error}`));
  return failures;
}

function disagreements({ ruling }: Tried, reference: Reference): string[] {
  if ("error" in reference) {
    if (ruling.errors.length > 0) return [];
    return [`${reference.error}. In the gateway that rule would silently not fire; check the value's type first`];
  }
  return (["block", "ask", "act", "approval", "errors"] as const)
    .filter((set) => !sameJson(ruling[set], reference.ruling[set]))
    .map(
      (set) =>
        `the engines disagree on ${set}: WASM gives ${writeJson(ruling[set])}, opa eval gives ${writeJson(reference.ruling[set])}`,
    );
}

async function runCases(stage: Stage, bench: Bench, cases: Case[]): Promise<TestResult[]> {
  const runs = cases.map((one) => ({ one, tried: bench.judge(one) }));
  const references = await referenceRulings(
    stage,
    runs.flatMap(({ tried }) => tried.input ?? []),
  );
  return runs.map(({ one, tried }) => {
    const reference = tried.input === null ? undefined : references.shift();
    const failures = [...unmet(one, tried), ...(reference ? disagreements(tried, reference) : [])];
    return {
      file: one.file,
      place: one.place,
      name: one.name,
      status: failures.length > 0 ? "failed" : "passed",
      failures,
    };
  });
}

export async function runTests(dir: string, toolsFile?: string): Promise<TestResult[]> {
  const cases = readCases(dir);
  const tools = toolsFor(dir, toolsFile);
  const bench = new Bench(loadBundle(await buildBundle(dir)), tools);
  // Staged apart, so that no rule in a test file reaches the cases.
  const results = await Promise.all([
    withStage(dir, { include: ["test"] }, runRegoTests),
    withStage(dir, {}, (stage) => runCases(stage, bench, cases)),
  ]);
  return results.flat();
}
