// What some tests need besides Node. Without it they are skipped visibly; in CI nothing may be skipped.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

function need(what, found) {
  if (found) return found;
  if (process.env.TEST_NO_SKIPS) throw new Error(`${what} is missing, and TEST_NO_SKIPS allows no skip`);
  process.stderr.write(`Skipping tests that need ${what}.\n`);
  return undefined;
}

/** The path of the first of these programs on PATH. Use as `describe.skipIf(!program("opa"))`. */
export function program(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  return need(`${names[0]} on PATH`, paths.find(existsSync));
}

/** A Python that can import these modules: TEST_PYTHON, or else `python3` on PATH. */
export function pythonWith(...modules) {
  const { stdout } = spawnSync(process.env.TEST_PYTHON ?? "python3", [
    "-c",
    `import sys, ${modules}; print(sys.executable)`,
  ]);
  return need(`Python with ${modules.join(" and ")} (set TEST_PYTHON)`, stdout?.toString().trim());
}

/** A PostgreSQL server on which tests may create databases. */
export const postgresUrl = () => need("PostgreSQL (set TEST_POSTGRES_URL)", process.env.TEST_POSTGRES_URL);

export const redisUrl = () => need("Redis (set TEST_REDIS_URL)", process.env.TEST_REDIS_URL);
