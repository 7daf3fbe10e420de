import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { MAIN } from "../support/command.ts";

test("a command loads no package but commander before its action runs", () => {
  const files = new Set([MAIN]);
  const packages = new Set();
  for (const file of files) {
    for (const [, name] of readFileSync(file, "utf8").matchAll(/^(?:import|export) (?:[^;]*? from )?"([^"]+)"/gm)) {
      if (name.startsWith(".")) files.add(join(dirname(file), name));
      else if (!name.startsWith("node:")) packages.add(name);
    }
  }
  expect([...packages]).toEqual(["commander"]);
});
