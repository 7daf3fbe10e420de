// Compiles a folder of rules, with the base and the library, into a standard OPA bundle.

import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { invalidBundle } from "../policy/archive.ts";
import { FACTS_PACKAGE, loadBundle } from "../policy/bundle.ts";
import { ENTRYPOINT } from "../policy/wasm/instance.ts";
import { linesOf, refuseAny } from "./refusal.ts";
import { examine } from "./refusals/all.ts";
import { type Parsed, parseModules } from "./rego/ast.ts";
import { factsRead } from "./rego/facts.ts";
import { signingArguments } from "./signing.ts";
import { type Stage, withStage } from "./stage.ts";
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
    const modules = await parseModules(stage);
    const { refusals, warnings } = await examine(stage, modules, toolsFor(dir, tools));
    refuseAny(refusals);
    for (const line of linesOf(warnings)) options.warn?.(line);
    const signing = signingKey === undefined ? [] : await signingArguments(signingKey, scope, stage.root);
    const archive = await compileStage(stage, modules, signing);
    loadBundle(archive);
    return archive;
  });
}

/** Runs `opa build`, with a record of the facts that the modules read. */
export async function compileStage(stage: Stage, modules: Parsed[], flags: string[] = []): Promise<Uint8Array> {
  const record = ["recorded", ...factsRead(modules)];
  const source = [`package ${FACTS_PACKAGE}`, ...record.map((name) => `${name} := true`)].join("\n\n");
  await writeFile(join(stage.root, `${FACTS_PACKAGE}.rego`), source);
  const entrypoints = [ENTRYPOINT, ...record.map((name) => `${FACTS_PACKAGE}/${name}`)].flatMap((path) => ["-e", path]);
  const built = await stage.opa(["build", "-t", "wasm", ...entrypoints, "-o", OUTPUT, ...flags, "--bundle", "."]);
  if (!built.ok) throw invalidBundle(stage.restorePaths(built.stdout + built.stderr).trim());
  return readFile(join(stage.root, OUTPUT));
}
