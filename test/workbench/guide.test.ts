// Follows docs/rules.md as a reader would: saves its files, runs its commands, and looks for the output that it shows.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { MAIN, run, spawnServe } from "../support/command.ts";
import { freshEmbedded } from "../support/database.ts";
import { program } from "../support/needs.ts";
import { folderOf } from "./build-folder.ts";

/** Its first half. The reference that follows shows fragments, not steps. */
const [guide] = readFileSync(packagePath("docs/rules.md"), "utf8").split("\n## Verdict sets\n");
const KEY = /cs_[\w-]{20,}/;

async function serve(cwd) {
  const store = await freshEmbedded();
  const env = { COUNTERSIGN_PORT: "0", COUNTERSIGN_GRPC_PORT: "0", COUNTERSIGN_DATA_DIR: store.dataDir };
  const child = spawnServe({ cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
    await store.remove();
  });
  let stdout = "";
  for await (const chunk of child.stdout.iterator({ destroyOnReturn: false })) {
    stdout += chunk;
    if (/listening on .*\n/.test(stdout)) break;
  }
  return stdout;
}

test.skipIf(!program("opa") || !program("curl"))(
  "the guide's commands do what it says",
  { timeout: 300_000 },
  async () => {
    const [cwd, bin] = [folderOf({}), folderOf({})];
    writeFileSync(join(bin, "countersign"), `#!/bin/sh\nexec "${process.execPath}" "${MAIN}" "$@"\n`, { mode: 0o755 });
    const env = { PATH: bin + delimiter + process.env.PATH };
    const known = new Map();
    const filled = (text) => [...known].reduce((done, [from, to]) => done.replaceAll(from, to), text);

    async function follow(command) {
      const [, name, value] = command.match(/^export (\w+)=(.*)/) ?? [];
      if (name) env[name] = value;
      if (command !== "countersign serve") return run("sh", ["-c", command], { cwd, env });
      const stdout = await serve(cwd);
      env.COUNTERSIGN_URL = stdout.match(/listening on (\S+)/)[1];
      known.set("http://127.0.0.1:6381", env.COUNTERSIGN_URL).set("<admin key>", stdout.match(KEY)[0]);
      return { code: 0, stdout, stderr: "" };
    }

    const commands = [];
    for (const [, named, language, block] of guide.matchAll(/(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```/gs)) {
      if (language !== "console") writeFileSync(join(cwd, named ?? block.match(/^# (\S+)/)[1]), block);
      for (const step of language === "console" ? block.split(/^\$ /m).slice(1) : []) {
        const [command, ...shown] = step.trimEnd().split("\n");
        const { code, stdout, stderr } = await follow(filled(command));
        for (const line of shown) expect(stdout, `${command}\n${stderr}`).toContain(filled(line));
        expect(code, `${command}\n${stderr}`).toBe(/^(FAIL|LOOSENED)/.test(shown[0]) ? 1 : 0);
        if (command.includes("keys create")) known.set("<agent key>", stdout.match(KEY)[0]);
        commands.push(command);
      }
    }
    for (const name of ["init", "test", "eval", "check", "build", "diff", "export", "verify"]) {
      expect(commands).toContainEqual(expect.stringMatching(`^countersign \\w+ ${name} `));
    }
  },
);
