// Runs the built command against a test's own gateway.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { packagePath } from "../../src/paths.ts";

/** `output` fills as it runs, and `ended` gives it with the exit code. */
export function startCommand({ url }, { key }, ...args) {
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key };
  const child = spawn(process.execPath, [packagePath("dist/cli/main.js"), ...args], { env });
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  return { child, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export const runCommand = (...given) => startCommand(...given).ended;
