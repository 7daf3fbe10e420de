// `countersign policy test`

import { CountersignError } from "../../errors.ts";
import { visible } from "../../visible.ts";
import { junitOf } from "../../workbench/trial/junit.ts";
import { runTests, type TestResult } from "../../workbench/trial/run.ts";
import { EXIT } from "../exit.ts";
import { replaceFile } from "../replace.ts";

const LABELS = { passed: "ok  ", failed: "FAIL", skipped: "skip" };

function describe({ status, name, place, failures }: TestResult): string[] {
  const details = status === "failed" ? [place, ...failures] : [];
  return [`${LABELS[status]}  ${name}`, ...details.map((detail) => `        ${detail}`)];
}

export async function test(dir: string, options: { junit?: string; tools?: string }): Promise<void> {
  const results = await runTests(dir, options.tools);
  if (options.junit !== undefined) await replaceFile(options.junit, [junitOf(results)]);
  const count = (wanted: TestResult["status"]): number => results.filter(({ status }) => status === wanted).length;
  if (count("passed") + count("failed") === 0) {
    const message = `${dir} has no tests. Put cases in NAME.cases.yaml, or test_ rules in NAME_test.rego.`;
    throw new CountersignError("invalid_setting", message);
  }
  console.log(results.flatMap(describe).map(visible).join("\n"));
  console.log(
    `\n${count("passed")} passed, ${count("failed")} failed${count("skipped") ? `, ${count("skipped")} skipped` : ""}`,
  );
  if (count("failed") > 0) process.exitCode = EXIT.failed;
}
