import { join } from "node:path";
import { expect, test } from "vitest";
import { countersign } from "../support/command.ts";
import { folderOf } from "../workbench/build-folder.ts";

test("a known value that YAML would read as another number is refused", async () => {
  const cwd = folderOf({ "countersign.yaml": "profiles:\n  a:\n    known: { values: [4711, 0612, +4420] }\n" });
  const { stdout, stderr } = await countersign(["ready"], {
    env: { COUNTERSIGN_CONFIG: join(cwd, "countersign.yaml") },
  });
  expect((stdout + stderr).match(/\S+ would be read as \d+/g)).toEqual([
    "0612 would be read as 612",
    "+4420 would be read as 4420",
  ]);
});
