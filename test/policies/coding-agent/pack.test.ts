// The commands in commands.yaml are only judged. None is ever run.

import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { packagePath } from "../../../src/base/package.ts";
import { loadBundle } from "../../../src/policy/bundle.ts";
import { buildBundle } from "../../../src/workbench/build.ts";
import { LocalJudge } from "../../../src/workbench/test/judge.ts";
import { runTests } from "../../../src/workbench/test/run.ts";
import { program } from "../../support/needs.ts";
import { folderOf } from "../../workbench/build-folder.ts";

const PACK = packagePath("policies/examples/coding-agent");
const COMMANDS = parse(readFileSync(new URL("commands.yaml", import.meta.url), "utf8"));

/** By default, and with `run_project_code`. */
const VERDICTS = {
  blocked: ["BLOCK", "BLOCK"],
  held: ["ASK", "ASK"],
  project_code: ["ASK", "ACT"],
  allowed: ["ACT", "ACT"],
};

function packWith(settings) {
  const dir = folderOf({});
  cpSync(PACK, dir, { recursive: true });
  const data = JSON.parse(readFileSync(join(dir, "data.json"), "utf8"));
  writeFileSync(join(dir, "data.json"), JSON.stringify({ ...data, coding: { ...data.coding, ...settings } }));
  return dir;
}

const benchWith = async (run_project_code) =>
  LocalJudge.open(loadBundle(await buildBundle(packWith({ run_project_code }))), []);

describe.skipIf(!program("opa"))("the coding-agent pack", { timeout: 120_000 }, () => {
  let benches = [];
  beforeAll(async () => {
    benches = await Promise.all([benchWith(false), benchWith(true)]);
  }, 120_000);

  it("passes its cases on both engines in any workspace, and they fire every rule", async () => {
    const { results, unfired } = await runTests(packWith({ workspace: "/home/*/src/*" }));
    expect(results.filter(({ status }) => status !== "passed")).toEqual([]);
    expect(results.length).toBeGreaterThan(30);
    expect(unfired).toEqual([]);
  });

  for (const [section, verdicts] of Object.entries(VERDICTS)) {
    it.each(Object.entries(COMMANDS[section]))(`gives ${verdicts.join(" and ")} to %s`, async (_group, lines) => {
      for (const line of lines.trim().split("\n")) {
        const call = { name: "Bash", arguments: { command: line.replaceAll("␤", "\n") } };
        const tried = await Promise.all(benches.map((bench) => bench.judge({ call })));
        expect
          .soft(
            tried.map(({ verdict }) => verdict),
            line,
          )
          .toEqual(verdicts);
        // Rules that fail give ASK too, which would pass for a command that was understood.
        expect
          .soft(
            tried.flatMap(({ doubts }) => doubts.map(({ code }) => code)),
            line,
          )
          .not.toContain("advice_error");
      }
    });
  }
});
