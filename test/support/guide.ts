// Follows a guide as a reader would: saves its files, runs its commands, and looks for the output that it shows.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { folderOf } from "../workbench/build-folder.ts";
import { COMMAND, run, spawnServe } from "./command.ts";
import { freshEmbedded } from "./database.ts";

const KEY = /cs_[\w-]{20,}/;
/** What these show is stored a moment after a reply. */
const LAGGING = /^countersign tools/;

async function serve(cwd, env) {
  const child = spawnServe({ cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  let stdout = "";
  for await (const chunk of child.stdout.iterator({ destroyOnReturn: false })) {
    stdout += chunk;
    if (/listening on .*\n/.test(stdout)) break;
  }
  return stdout;
}

/** `replaced` maps texts of the guide to those that stand in for them. Answers with the commands that it ran. */
export async function followGuide(guide, replaced = {}) {
  const [cwd, bin, store] = [folderOf({}), folderOf({}), await freshEmbedded()];
  onTestFinished(store.remove);
  const words = [process.execPath, ...COMMAND, "$@"].map((word) => `"${word}"`);
  writeFileSync(join(bin, "countersign"), `#!/bin/sh\nexec ${words.join(" ")}\n`, { mode: 0o755 });
  const place = { COUNTERSIGN_PORT: "0", COUNTERSIGN_GRPC_PORT: "0", COUNTERSIGN_DATA_DIR: store.dataDir };
  const env = { PATH: bin + delimiter + process.env.PATH, ...place };
  const known = new Map(Object.entries(replaced));
  const filled = (text) => [...known].reduce((done, [from, to]) => done.replaceAll(from, to), text);

  async function follow(command) {
    const [, name, value] = command.match(/^export (\w+)=(.*)/) ?? [];
    if (name) env[name] = value;
    if (command !== "countersign serve") return run("sh", ["-c", command], { cwd, env });
    const stdout = await serve(cwd, place);
    env.COUNTERSIGN_URL = stdout.match(/listening on (\S+)/)[1];
    known.set("http://127.0.0.1:6381", env.COUNTERSIGN_URL);
    return { code: 0, stdout, stderr: "" };
  }

  async function check(command, shown) {
    const { code, stdout, stderr } = await follow(filled(command));
    for (const line of shown) expect(stdout, `${command}\n${stderr}`).toContain(filled(line));
    expect(code, `${command}\n${stderr}`).toBe(/^(FAIL|LOOSENED)/.test(shown[0]) ? 1 : 0);
    for (const [, name, key] of stdout.matchAll(/(\w+ key) +(cs_\S+)/g)) known.set(`<${name}>`, key);
    if (command.includes("keys create")) known.set("<agent key>", stdout.match(KEY)[0]);
    if (command.includes("approvals list")) known.set("<hold id>", stdout.match(/rcpt_\w+/)[0]);
  }

  const commands = [];
  for (const [, named, language, block] of guide.matchAll(/(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```/gs)) {
    if (language !== "console") writeFileSync(join(cwd, named ?? block.match(/^# (\S+)/)[1]), filled(block));
    for (const step of language === "console" ? block.split(/^\$ /m).slice(1) : []) {
      const [command, ...shown] = step.trimEnd().split("\n");
      const attempt = () => check(command, shown);
      await (LAGGING.test(command) ? vi.waitFor(attempt, { timeout: 30_000 }) : attempt());
      commands.push(command);
    }
  }
  return commands;
}
