// Runs the `opa` program.

import { execFile } from "node:child_process";
import { CountersignError } from "../base/errors.ts";

export interface OpaResult {
  /** Whether it exited with 0. */
  ok: boolean;
  stdout: string;
  stderr: string;
}

export interface OpaOptions {
  cwd?: string;
  stdin?: string;
}

const MAX_OUTPUT_BYTES = 500 * 1024 * 1024;

const INSTALL = `This command needs OPA 1.0 or later, and there is no \`opa\` on PATH. Install it with one of:
  brew install opa
  conda install -c conda-forge opa
or download it: https://www.openpolicyagent.org/docs#1-download-opa
The gateway itself runs without it.`;

/** Rejects only when `opa` could not run to its end. */
export function runOpa(args: string[], { cwd, stdin }: OpaOptions = {}): Promise<OpaResult> {
  return new Promise((resolve, reject) => {
    const child = execFile("opa", args, { cwd, maxBuffer: MAX_OUTPUT_BYTES }, (error, stdout, stderr) => {
      if (!error || typeof error.code === "number") return resolve({ ok: !error, stdout, stderr });
      const message = error.code === "ENOENT" ? INSTALL : `Cannot run opa: ${error.signal ?? error.code}`;
      reject(new CountersignError("invalid_setting", message));
    });
    // It may exit before reading, and then its own message says why.
    child.stdin?.on("error", () => {}).end(stdin);
  });
}
