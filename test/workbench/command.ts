// Runs the built `countersign` command, with none of the caller's own settings.

import { execFile } from "node:child_process";
import { packagePath } from "../../src/paths.ts";

export const MAIN = packagePath("dist/cli/main.js");

export function run(file, args, { cwd = undefined, env = {} } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { PATH: process.env.PATH, ...env }, maxBuffer: 1e8 };
    execFile(file, args, options, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }));
  });
}

export const countersign = (args, options) => run(process.execPath, [MAIN, ...args], options);
