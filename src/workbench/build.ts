// Compiles a folder of rules, with the base and the library, into a standard OPA bundle.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { invalidBundle } from "../policy/archive.ts";
import { loadBundle } from "../policy/bundle.ts";
import { ENTRYPOINT } from "../policy/wasm/instance.ts";
import { linesOf, refuseAny } from "./refusal.ts";
import { examine } from "./refusals/all.ts";
import { signingArguments } from "./signing.ts";
import { withStage } from "./stage.ts";
import { toolsFor } from "./trial/tools.ts";

export interface BuildOptions {
  /** The path of a private key in PEM form. */
  signingKey?: string | undefined;
  /** The signature's scope. */
  scope?: string | undefined;
  /** A file of tool definitions, in place of the folder's own. */
  tools?: string | undefined;
  warn?(line: string): void;
}

const OUTPUT = "bundle.tar.gz";

/** Gives the `.tar.gz`, or throws `invalid_bundle` with every refusal. With no folder, builds the base alone. */
export async function buildBundle(dir: string | undefined, options: BuildOptions = {}): Promise<Uint8Array> {
  const { signingKey, scope, tools } = options;
  if (scope !== undefined && signingKey === undefined)
    throw invalidBundle("A scope is part of a signature; give --signing-key too.");
  return withStage(dir, {}, async (stage) => {
    const { refusals, warnings } = await examine(stage, toolsFor(dir, tools));
    refuseAny(refusals);
    for (const line of linesOf(warnings)) options.warn?.(line);
    const signing = signingKey === undefined ? [] : await signingArguments(signingKey, scope, stage.root);
    const built = await stage.opa(["build", "-t", "wasm", "-e", ENTRYPOINT, "-o", OUTPUT, ...signing, "--bundle", "."]);
    if (!built.ok) throw invalidBundle(stage.restorePaths(built.stdout + built.stderr).trim());
    const archive = await readFile(join(stage.root, OUTPUT));
    loadBundle(archive);
    return archive;
  });
}
