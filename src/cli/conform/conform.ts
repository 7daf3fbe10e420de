// Serves the scripted model, runs the properties and prints what they found.

import { CountersignError, messageOf } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import type { PropertyResult } from "../../testing/conform/property.ts";
import { conform } from "../../testing/conform/run.ts";
import { startModel } from "../../testing/model.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../output.ts";
import { connect, keyFor, type RemoteOptions } from "../remote.ts";

interface Options extends RemoteOptions {
  modelPort: number;
  runs: number;
  seed: number;
  model: string;
  profile?: string;
}

function textOf({ name, cases, verdicts, failure }: PropertyResult): string {
  const judged = Object.entries(verdicts).flatMap(([verdict, count]) => (count > 0 ? `${count} ${verdict}` : []));
  if (!failure) return `ok    ${name} (${[`${cases} cases`, ...judged].join(", ")})`;
  const steps = failure.steps.flatMap(({ route, request, model, status, reply }) => [
    "",
    route,
    ...(request ? [`  request  ${request}`] : []),
    ...(model ? [`  model    ${model}`] : []),
    `  reply    ${status} ${reply}`,
  ]);
  return [`FAIL  ${name}`, "", failure.message, ...steps].map(visible).join("\n");
}

export const printFinding = (finding: PropertyResult): void => console.log(textOf(finding));

function summaryOf(findings: PropertyResult[], { runs, seed, profile }: Options): string {
  const again = `--seed ${seed} --runs ${runs}`;
  if (findings.some(({ failure }) => failure)) return `The case above was shrunk. Repeat the run with ${again}`;
  const unmet = (["ACT", "BLOCK"] as const).filter((verdict) => findings.every(({ verdicts }) => !verdicts[verdict]));
  const note = unmet.length > 0 ? `\nThese rules gave no ${unmet.join(" or ")} to any call that was drawn.` : "";
  const unjudged = profile ? "" : "\nOnly a profile governs Responses and Messages. Add --profile to check that too.";
  return `All ${findings.length} properties hold (${again}).${note}${unjudged}`;
}

/** A second signal does not end the process: `npx` passes on the Ctrl-C that the terminal has sent already. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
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
    const given = { url, key, model, modelName: options.model, profile, runs, seed, signal };
    const findings = await conform({ ...given, onFinding: json ? undefined : printFinding });
    if (json) printJson({ seed, runs, findings });
    else console.log(`\n${summaryOf(findings, options)}`);
    if (findings.some(({ failure }) => failure)) process.exitCode = EXIT.failed;
  } catch (error) {
    if (error !== signal.reason) throw error;
    process.exitCode = EXIT.failed;
  } finally {
    await model.close();
  }
}
