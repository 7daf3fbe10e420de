// `countersign policy test`

import { CountersignError } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import { junitOf } from "../../workbench/test/junit.ts";
import { runTests, type TestResult } from "../../workbench/test/run.ts";
import type { UnfiredRule } from "../../workbench/test/unfired.ts";
import { EXIT } from "../exit.ts";
import { replaceFile } from "../replace.ts";

const LABELS = { passed: "ok  ", failed: "FAIL", skipped: "skip" };

function describe({ status, name, place, failures }: TestResult): string[] {
  const details = status === "failed" ? [place, ...failures] : [];
  return [`${LABELS[status]}  ${name}`, ...details.map((detail) => `        ${detail}`)];
}

function failureOf({ file, place, head }: UnfiredRule): TestResult {
  const failures = ["no case or test fires this rule; add a case that it should catch, or mend the rule"];
  return { file, place, name: head, status: "failed", failures };
}

export async function test(dir: string, options: { junit?: string; tools?: string; strict?: boolean }): Promise<void> {
  const { results: tests, unfired } = await runTests(dir, options.tools);
  const results = options.strict ? [...tests, ...unfired.map(failureOf)] : tests;
  if (options.junit !== undefined) await replaceFile(options.junit, [junitOf(results)]);
  const count = (wanted: TestResult["status"]): number => results.filter(({ status }) => status === wanted).length;
  if (tests.every(({ status }) => status === "skipped")) {
    const message = `${dir} has no tests. Put cases in NAME.cases.yaml, or test_ rules in NAME_test.rego.`;
    throw new CountersignError("invalid_setting", message);
  }
  console.log(results.flatMap(describe).map(visible).join("\n"));
  if (!options.strict && unfired.length > 0) {
    console.log("\nNo case or test fires these rules, so they may be wrong. --strict fails on them.");
    console.log(unfired.map(({ place, head }) => visible(`  ${place}  ${head}`)).join("\n"));
  }
  console.log(
    `\n${count("passed")} passed, ${count("failed")} failed${count("skipped") ? `, ${count("skipped")} skipped` : ""}`,
  );
  if (count("failed") > 0) process.exitCode = EXIT.failed;
}
