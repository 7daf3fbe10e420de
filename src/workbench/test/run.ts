// Runs a folder's Rego tests, and its cases on both engines.

import { sameJson } from "../../base/json/canonical.ts";
import { writeJson } from "../../base/json/value.ts";
import { describeReason, type Reason } from "../../base/verdict.ts";
import { folderBundle, isBaseOnly } from "../build.ts";
import { type Stage, withStage } from "../stage.ts";
import { toolsFor } from "../tools.ts";
import { howToMend } from "../warnings.ts";
import { readCases, type TestCase } from "./cases.ts";
import { type CaseResult, LocalJudge } from "./judge.ts";
import {
  describeOpaError,
  type OpaEvaluation,
  printedBy,
  type RegoResult,
  referenceRulings,
  runOpaTest,
} from "./opa.ts";
import { findUnfired, type UnfiredRule } from "./unfired.ts";

export interface TestResult {
  file: string;
  /** The file, with a line. */
  place: string;
  name: string;
  status: "passed" | "failed" | "skipped";
  failures: string[];
}

export interface TestReport {
  results: TestResult[];
  unfired: UnfiredRule[];
}

const failedParts = ({ sub_results = {} }: RegoResult): string[] =>
  Object.values(sub_results).flatMap((part) => (part.fail ? [`it fails for ${part.name}`, ...failedParts(part)] : []));

async function runRegoTests(stage: Stage): Promise<TestResult[]> {
  if (!stage.modules.some(({ name }) => name.endsWith("_test.rego"))) return [];
  return (await runOpaTest(stage)).map((result) => {
    const { name, location, fail, skip, error } = result;
    const file = stage.restorePaths(location.file);
    const why = error ? [describeOpaError(stage, error)] : failedParts(result);
    const failures =
      fail || error ? [...(why.length > 0 ? why : ["it is false or undefined"]), ...printedBy(result)] : [];
    const status = failures.length > 0 ? "failed" : skip ? "skipped" : "passed";
    return { file, place: `${file}:${location.row}`, name, status, failures };
  });
}

const listed = (reasons: Reason[]): string => reasons.map(describeReason).join("; ");
const sorted = (terms: object[]): string[] => terms.map((term) => writeJson(Object.entries(term).sort())).sort();

function chargesAre(wanted: NonNullable<TestCase["charges"]>, { charges = [] }: CaseResult): boolean {
  const isMade = ({ name, key, amount }: (typeof wanted)[number]): boolean =>
    charges.some(
      (made) =>
        made.name === name &&
        made.key === (key ?? made.key) &&
        (amount === undefined || Number(made.amount) === amount),
    );
  return wanted.length === charges.length && wanted.every(isMade);
}

function unmet({ expect, reasons = [], approval, charges }: TestCase, tried: CaseResult): string[] {
  if (tried.verdict !== expect) return [`expected ${expect}, got ${tried.verdict} (${listed(tried.reasons)})`];
  const failures = reasons
    .filter((wanted) => !tried.reasons.some(({ code, message }) => wanted === code || wanted === message))
    .map((wanted) => `expected the reason ${JSON.stringify(wanted)}, got ${listed(tried.reasons)}`);
  if (approval && !sameJson(sorted(approval), sorted(tried.terms))) {
    failures.push(`expected the approval ${writeJson(approval)}, got ${writeJson(tried.terms)}`);
  }
  if (charges && !chargesAre(charges, tried)) {
    failures.push(`expected the charges ${writeJson(charges)}, got ${writeJson(tried.charges ?? [])}`);
  }
  // An ASK that a broken rule caused would otherwise pass for the one that was meant.
  if (!reasons.includes("advice_error")) failures.push(...tried.ruling.errors.map((error) => `advice_error: ${error}`));
  return failures;
}

function disagreements({ reasons = [] }: TestCase, { ruling }: CaseResult, reference: OpaEvaluation): string[] {
  if ("error" in reference) {
    // OPA's message has the line, which the gateway's lacks.
    if (ruling.errors.length > 0 && reasons.includes("advice_error")) return [];
    return [`${reference.error}. Test the value before using it`];
  }
  // OPA knows nothing of the gateway's doubts, such as that of a comparison between two types.
  return (["block", "ask", "act", "approval", "budget"] as const)
    .filter((set) => !sameJson(ruling[set] ?? [], reference.ruling[set] ?? []))
    .map(
      (set) =>
        `the engines disagree on ${set}: WASM gives ${writeJson(ruling[set])}, opa eval gives ${writeJson(reference.ruling[set])}`,
    );
}

/** With a stage, `opa eval` judges them too. */
async function runCases(stage: Stage | undefined, runs: { one: TestCase; tried: CaseResult }[]): Promise<TestResult[]> {
  const references = stage
    ? await referenceRulings(
        stage,
        runs.flatMap(({ tried }) => tried.input ?? []),
      )
    : [];
  return runs.map(({ one, tried }) => {
    const reference = tried.input === null ? undefined : references.shift();
    const failures = [...unmet(one, tried), ...(reference ? disagreements(one, tried, reference) : [])];
    if (failures.length > 0) failures.push(...howToMend(tried.ruling.errors));
    return {
      file: one.file,
      place: one.place,
      name: one.name,
      status: failures.length > 0 ? "failed" : "passed",
      failures,
    };
  });
}

export async function runTests(dir: string, toolsFile?: string): Promise<TestReport> {
  const cases = readCases(dir);
  const tools = toolsFor(dir, toolsFile);
  const judge = await LocalJudge.open(await folderBundle(dir, toolsFile), tools);
  const runs = await Promise.all(cases.map(async (one) => ({ one, tried: await judge.judge(one) })));
  if (isBaseOnly(dir)) return { results: await runCases(undefined, runs), unfired: [] };
  // Staged apart, so that no rule in a test file reaches the cases.
  const results = await Promise.all([
    withStage(dir, { include: ["test"] }, runRegoTests),
    withStage(dir, {}, (stage) => runCases(stage, runs)),
  ]);
  const inputs = runs.flatMap(({ tried }) => tried.input ?? []);
  return { results: results.flat(), unfired: await findUnfired(dir, inputs) };
}
