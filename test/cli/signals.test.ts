import { spawnSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";

/** A command that gets a signal, and another that many milliseconds into its cleaning up. */
function signalledTwice(gapMs) {
  const script = `import { interrupted } from "${pathToFileURL(packagePath("dist/cli/signals.js"))}";
    const alive = setInterval(() => {}, 1000);
    const stop = interrupted();
    process.kill(process.pid, "SIGINT");
    await stop;
    setTimeout(() => {
      process.kill(process.pid, "SIGINT");
      clearInterval(alive);
    }, ${gapMs});`;
  const { status, signal } = spawnSync(process.execPath, ["--input-type=module", "-e", script]);
  return signal ?? status;
}

test("the Ctrl-C that npm passes on cuts no shutdown short, and a later one does", () => {
  expect([signalledTwice(0), signalledTwice(600)]).toEqual([0, "SIGINT"]);
});
