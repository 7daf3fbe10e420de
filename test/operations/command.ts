// Runs a built command that reads the gateway's own settings.

import { execFile } from "node:child_process";
import { packagePath } from "../../src/paths.ts";

export function runLocal({ url, dataDir, variables }, ...args) {
  const env = { DATABASE_URL: url, COUNTERSIGN_DATA_DIR: dataDir, ...variables };
  return new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr });
    execFile(process.execPath, [packagePath("dist/cli/main.js"), ...args], { env, cwd: dataDir }, done);
  });
}
