// Installs a program at first use, apart from the package's own dependencies.

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../src/base/package.ts";

/** `release` is `NAME@VERSION`. Gives the package's folder. */
export function installed(release: string): string {
  const prefix = packagePath(`.tools/${release.replace(/^@/, "").replace(/[/@]/g, "-")}`);
  const folder = join(prefix, "node_modules", release.slice(0, release.lastIndexOf("@")));
  if (!existsSync(folder)) {
    execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", release]);
  }
  return folder;
}
