// Bundles as plain `opa build` makes them, with none of the base rules and none of the build's checks.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ENTRYPOINT } from "../../src/policy/wasm/instance.ts";
import { runOpa } from "../../src/workbench/stage.ts";

/** Runs `opa` in a folder that holds `rules.rego`, and gives what `read` makes of its output and the folder. */
export async function opaOn(source, args, stdin, read) {
  const cwd = mkdtempSync(join(tmpdir(), "countersign-plain-"));
  try {
    writeFileSync(join(cwd, "rules.rego"), source);
    const { ok, stdout, stderr } = await runOpa(args, { cwd, stdin });
    if (!ok) throw new Error((stdout + stderr).slice(0, 2000));
    return read(stdout, cwd);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

export const plainBundle = (source, ...flags) =>
  opaOn(source, ["build", "-t", "wasm", "-e", ENTRYPOINT, ...flags, "rules.rego"], "", (_, folder) =>
    readFileSync(join(folder, "bundle.tar.gz")),
  );
