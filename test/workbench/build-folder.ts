// Policy folders written for one test file, under a path with a space.

import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export function folderOf(files) {
  const dir = mkdtempSync(join(tmpdir(), "team rules "));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

export const rego = (...lines) => `package countersign\n${lines.join("\n")}\n`;
