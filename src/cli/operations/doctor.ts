// `countersign doctor`

import { EXIT } from "../exit.ts";
import { printJson } from "../json.ts";
import { fields } from "../table.ts";
import { examine } from "./doctor/examine.ts";

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  const findings = await examine(process.env);
  const passed = findings.every(({ status }) => status !== "failed");
  if (!passed) process.exitCode = EXIT.failed;
  if (json) return printJson({ passed, findings });
  const rows = findings.map(({ check, status, message, fix }) => [
    `${status.padEnd("warning".length)}  ${check}`,
    [...message.split("\n"), ...(fix ? [`Fix: ${fix}`] : [])],
  ]);
  console.log(fields(Object.fromEntries(rows)));
}
