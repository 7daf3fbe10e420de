// `countersign policy check`

import { randomInt } from "node:crypto";
import { writeJson } from "../../base/json/value.ts";
import { visible } from "../../base/text.ts";
import { describeReason, VERDICTS } from "../../base/verdict.ts";
import type { Counterexample, ToolReport } from "../../workbench/check/check.ts";
import { type CheckOptions, checkInvariants } from "../../workbench/check/check.ts";
import { EXIT } from "../exit.ts";
import { fields, printJson } from "../output.ts";

const tried = ({ verdicts }: ToolReport): number => verdicts.ACT + verdicts.ASK + verdicts.BLOCK;
const passed = (report: ToolReport): boolean => report.counterexamples.length === 0 && tried(report) > 0;

function describeCounterexample({ invariant, trial, verdict, reasons, schema_fault }: Counterexample): string {
  const { call, ...surroundings } = trial;
  return fields({
    violated: invariant,
    call: `${call.name} ${writeJson(call.arguments)}`,
    ...Object.fromEntries(Object.entries(surroundings).map(([key, value]) => [key, writeJson(value)])),
    verdict,
    reasons: reasons.map(describeReason),
    note: schema_fault
      ? [
          `Only the tool's schema stops this call (${schema_fault}), and callers supply that schema.`,
          "Check the value in a rule, or pin the schema in the profile and pass --trust-schemas.",
        ]
      : undefined,
  });
}

function describe(report: ToolReport): string {
  const counts = VERDICTS.map((verdict) => `${report.verdicts[verdict]} ${verdict}`).join(", ");
  const summary = tried(report) > 0 ? counts : "no call that fits its schema was found; write one as a case";
  const found = report.counterexamples.map((each) => `\n${describeCounterexample(each).replace(/^/gm, "        ")}\n`);
  return [`${passed(report) ? "ok  " : "FAIL"}  ${visible(report.tool)}  (${summary})`, ...found].join("\n");
}

export async function check(
  dir: string,
  options: Omit<CheckOptions, "seed"> & { seed?: number; json?: boolean },
): Promise<void> {
  const { seed = randomInt(1, 1e9), runs, json } = options;
  const tools: ToolReport[] = [];
  for await (const report of checkInvariants(dir, { ...options, seed })) {
    tools.push(report);
    if (!json) console.log(describe(report));
  }
  const ok = tools.every(passed);
  if (!ok) process.exitCode = EXIT.failed;
  if (json) printJson({ passed: ok, seed, runs, tools });
  else
    console.log(
      `\n${ok ? "No invariant was violated" : "The check failed"}. To repeat it: --seed ${seed} --runs ${runs}`,
    );
}
