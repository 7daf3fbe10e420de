// Serves the scripted model, runs the properties and prints what they found.

import { setMaxListeners } from "node:events";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import type { PropertyResult } from "../../testing/conform/property.ts";
import { type ConformReport, conform, PROPERTIES } from "../../testing/conform/run.ts";
import { startModel } from "../../testing/model.ts";
import { junitOf } from "../../workbench/test/junit.ts";
import type { TestResult } from "../../workbench/test/run.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../output.ts";
import { connect, keyFor, type RemoteOptions } from "../remote.ts";
import { replaceFile } from "../replace.ts";

interface Options extends RemoteOptions {
  modelPort: number;
  runs: number;
  seed: number;
  model: string;
  profile?: string;
  strict?: boolean;
  junit?: string;
}

function detailsOf({ failure, unmet }: PropertyResult): string[] {
  if (!failure) return unmet.length > 0 ? [`not tested: no case had ${unmet.join(", or ")}`] : [];
  const steps = failure.steps.flatMap(({ route, request, model, status, reply }) => [
    "",
    route,
    ...(request ? [`  request  ${request}`] : []),
    ...(model ? [`  model    ${model}`] : []),
    `  reply    ${status} ${reply}`,
  ]);
  return [failure.message, ...steps];
}

function textOf(finding: PropertyResult): string {
  const { name, status, cases, exercised, verdicts } = finding;
  if (status === "failed") return [`FAIL  ${name}`, "", ...detailsOf(finding)].map(visible).join("\n");
  if (status === "not_tested") return `skip  ${name} (${detailsOf(finding)})`;
  const judged = Object.entries(verdicts).flatMap(([verdict, count]) => (count > 0 ? `${count} ${verdict}` : []));
  return `ok    ${name} (${[`${exercised} of ${cases} cases exercised it`, ...judged].join(", ")})`;
}

export const printFinding = (finding: PropertyResult): void => console.log(textOf(finding));

function summaryOf({ findings, settings, hasSecondTenant }: ConformReport, { runs, seed }: Options): string {
  const again = `--seed ${seed} --runs ${runs}`;
  if (findings.some(({ failure }) => failure)) return `Repeat the run with ${again}`;
  const held = findings.filter(({ status }) => status === "held").length;
  if (held === findings.length) return `All ${held} properties hold (${again}).`;
  const remedies = [
    settings &&
      `Add these to the gateway's settings, and restart it. The bundle's path is the one on this machine.\n\n${settings}`,
    !hasSecondTenant && "To test tenants, set COUNTERSIGN_OTHER_KEY to an admin key of the tenant conform-other.",
  ].filter(Boolean);
  return [
    `${held} of ${findings.length} properties hold. Not tested: ${findings.length - held} (${again}).`,
    ...(remedies.length > 0 ? remedies : ["Raise --runs, or leave out a --profile that withholds no call."]),
  ].join("\n\n");
}

/** One for every property, also those after a failure, which did not run. */
function testResults(findings: PropertyResult[], { strict, runs, seed }: Options): TestResult[] {
  const statuses = { held: "passed", failed: "failed", not_tested: strict ? "failed" : "skipped" } as const;
  return PROPERTIES.map(({ name }, at) => {
    const finding = findings[at];
    const outcome = finding
      ? { status: statuses[finding.status], failures: detailsOf(finding) }
      : { status: "skipped" as const, failures: [] };
    return { file: "conform", place: `--seed ${seed} --runs ${runs}`, name, ...outcome };
  });
}

/** A second signal does not end the process: `npx` passes on the Ctrl-C that the terminal has sent already. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  // Every request in flight listens to it.
  setMaxListeners(0, stop.signal);
  stop.signal.addEventListener("abort", () => console.error("Stopping, and revoking the run's keys."));
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stop.abort());
  return stop.signal;
}

export async function runConform(options: Options): Promise<void> {
  const { modelPort: port, runs, seed, profile, json } = options;
  const { url } = await connect(options);
  const key = await keyFor(url);
  const model = await startModel({ port }).catch((error: unknown) => {
    throw new CountersignError(
      "invalid_setting",
      `Cannot serve the model on --model-port ${port}: ${messageOf(error)}`,
    );
  });
  const signal = stopSignal();
  try {
    const otherKey = process.env.COUNTERSIGN_OTHER_KEY?.trim();
    const given = { url, key, otherKey, model, modelName: options.model, profile, runs, seed, signal };
    const report = await conform({ ...given, onFinding: json ? undefined : printFinding });
    const { findings, settings = null } = report;
    if (json) printJson({ seed, runs, findings, settings });
    else console.log(`\n${summaryOf(report, options)}`);
    const results = testResults(findings, options);
    if (results.some(({ status }) => status === "failed")) process.exitCode = EXIT.failed;
    if (options.junit !== undefined) await replaceFile(options.junit, [junitOf(results)]);
  } catch (error) {
    if (error !== signal.reason) throw error;
    process.exitCode = EXIT.failed;
  } finally {
    await model.close();
  }
}
