// Runs the recipes of docs/contract-testing.md as printed, in a project that installed the package.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** For each recipe, a mistake that it must find. */
const MISTAKES: Record<string, [file: string, right: string, wrong: string]> = {
  "rules.test.js": ["policy/data.json", "500", "501"],
  "application.test.js": ["policy/data.json", "100", "101"],
  "planted.test.js": ["planted.test.js", 'effect: "read"', 'effect: "read", trusted: true'],
};

/** The project has vitest, with no settings, and the folder of `policy init`. */
export function checkRecipes(project: string): void {
  const page = readFileSync(join(project, "node_modules/countersign/docs/contract-testing.md"), "utf8");
  const recipes = new Map(Array.from(page.matchAll(/```js\n(\/\/ (\S+)\n.*?)```/gs), ([, text, name]) => [name, text]));
  assert.deepEqual([...recipes.keys()], Object.keys(MISTAKES));
  for (const [name, text] of recipes) writeFileSync(join(project, name), text);
  const vitest = (...files: string[]) => {
    const command = join(project, "node_modules/.bin/vitest");
    const { status, stdout, stderr } = spawnSync(command, ["run", ...files], { cwd: project, encoding: "utf8" });
    return { status, output: stdout + stderr };
  };

  const { status, output } = vitest();
  assert.equal(status, 0, output);
  for (const [name, [file, right, wrong]] of Object.entries(MISTAKES)) {
    const text = readFileSync(join(project, file), "utf8");
    writeFileSync(join(project, file), text.replace(right, wrong));
    const found = /Property failed after (\d+) tests.*Property failed by returning false/s.exec(vitest(name).output);
    assert(found, `${name} did not find ${wrong} in ${file}`);
    console.log(`${name} passes, and finds ${wrong} in ${file} at run ${found[1]}`);
    writeFileSync(join(project, file), text);
  }
}
