// Test results as JUnit XML.

import { visibleLines } from "../../base/text.ts";
import type { TestResult } from "./run.ts";

const escaped = (text: string): string =>
  visibleLines(text)
    .replace(/[\ufffe\uffff]/g, "\ufffd")
    .replace(/[<>&"\n]/g, (character) => `&#${character.charCodeAt(0)};`);

function counts(results: TestResult[]): string {
  const of = (wanted: TestResult["status"]): number => results.filter(({ status }) => status === wanted).length;
  return `tests="${results.length}" failures="${of("failed")}" skipped="${of("skipped")}"`;
}

function testCase({ file, place, name, status, failures }: TestResult): string {
  const failure = `<failure message="${escaped(failures[0] ?? "")}">${escaped([place, ...failures].join("\n"))}</failure>`;
  const inner = { passed: "", skipped: "<skipped/>", failed: failure }[status];
  return `    <testcase name="${escaped(name)}" classname="${escaped(file)}" file="${escaped(file)}">${inner}</testcase>`;
}

export function junitOf(results: TestResult[]): string {
  const suites = [...new Set(results.map(({ file }) => file))].flatMap((file) => {
    const own = results.filter((result) => result.file === file);
    return [`  <testsuite name="${escaped(file)}" ${counts(own)}>`, ...own.map(testCase), "  </testsuite>"];
  });
  const head = '<?xml version="1.0" encoding="UTF-8"?>';
  return [head, `<testsuites ${counts(results)}>`, ...suites, "</testsuites>", ""].join("\n");
}
