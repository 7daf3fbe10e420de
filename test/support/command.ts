// Runs the built `countersign` command, with none of the caller's own settings.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { packagePath } from "../../src/base/package.ts";
import { V8_FLAGS } from "./v8-flags.ts";

export const MAIN = packagePath("dist/cli/main.js");

/** Node's arguments, up to those of the command. */
export const COMMAND = [...V8_FLAGS, MAIN];

const CHECKED = new URL("checked.js", import.meta.url).href;

/** `countersign serve`, with every reply checked. */
export const spawnServe = (options) => spawn(process.execPath, ["--import", CHECKED, ...COMMAND, "serve"], options);

export function run(file, args, { cwd = undefined, env = {} } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { PATH: process.env.PATH, ...env }, maxBuffer: 1e8 };
    execFile(file, args, options, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }));
  });
}

export const countersign = (args, options) => run(process.execPath, [...COMMAND, ...args], options);

/** For a command that reads the gateway's own settings. */
export function runLocal({ url, dataDir, variables }, ...args) {
  return countersign(args, { cwd: dataDir, env: { DATABASE_URL: url, COUNTERSIGN_DATA_DIR: dataDir, ...variables } });
}

/** Against a test's own gateway. `output` fills as it runs, and `ended` gives it with the exit code. */
export function startCommand({ url }, { key }, ...args) {
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key };
  const child = spawn(process.execPath, [...COMMAND, ...args], { env });
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  return { child, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export const runCommand = (...given) => startCommand(...given).ended;
