import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { followGuide } from "../support/guide.ts";
import { program } from "../support/needs.ts";

/** Its first half. The reference that follows shows fragments, not steps. */
const [guide] = readFileSync(packagePath("docs/rules.md"), "utf8").split("\n## Verdict sets\n");

test.skipIf(!program("opa") || !program("curl"))(
  "the guide's commands do what it says",
  { timeout: 300_000 },
  async () => {
    const commands = await followGuide(guide);
    for (const name of ["init", "test", "eval", "check", "build", "diff", "export", "verify"]) {
      expect(commands).toContainEqual(expect.stringMatching(`^countersign \\w+ ${name} `));
    }
  },
);
