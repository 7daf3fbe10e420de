import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { callReply, startModel } from "../../src/testing/index.ts";
import { countersign } from "../support/command.ts";
import { followGuide } from "../support/guide.ts";
import { program } from "../support/needs.ts";
import { folderOf } from "../workbench/build-folder.ts";

const guide = readFileSync(packagePath("docs/rollout.md"), "utf8");

test.skipIf(!program("curl"))("the guide's commands do what it says", { timeout: 300_000 }, async () => {
  const model = await startModel();
  onTestFinished(() => model.close());
  model.reply(...Array(2).fill(callReply("issue_refund", { order_id: "A17" })));
  const commands = await followGuide(guide, { "https://api.openai.com/v1": model.url });
  for (const name of ["init", "serve", "tools", "policy init", "policy test", "policy diff"]) {
    expect(commands).toContainEqual(expect.stringMatching(`^countersign ${name}`));
  }
});

test.each([
  [{ "countersign.yaml": "port: 1\n" }, [], {}, "exists, and nothing was changed"],
  [{}, ["--upstream", "api.example.com"], {}, "--upstream"],
  [{}, ["--profile", "admin"], {}, "--profile"],
  [{}, [], { COUNTERSIGN_PORT: "many" }, "COUNTERSIGN_PORT"],
])("init leaves the folder as it was when it refuses: %#", async (files, args, env, cause) => {
  const cwd = folderOf(files);
  const { code, stderr } = await countersign(["init", ...args], { cwd, env });
  expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  const path = join(cwd, "countersign.yaml");
  expect(existsSync(path) ? readFileSync(path, "utf8") : undefined).toBe(files["countersign.yaml"]);
});
