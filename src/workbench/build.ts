// Compiles a folder of rules, with the base and the library, into a standard OPA bundle, and signs it.

import { createPrivateKey, type KeyObject } from "node:crypto";
import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CountersignError, messageOf } from "../base/errors.ts";
import { readText } from "../base/settings/file.ts";
import { invalidBundle } from "../policy/archive.ts";
import { type Bundle, FACTS_PACKAGE, loadBundle, recordName } from "../policy/bundle.ts";
import { lookupRecord } from "../policy/lookups.ts";
import { DEFAULT_BUNDLE } from "../policy/shipped.ts";
import { ENTRYPOINT } from "../policy/wasm/instance.ts";
import { listPolicyFiles } from "./folder.ts";
import { linesOf, refuseAny } from "./refusal.ts";
import { lintRules } from "./refusals/all.ts";
import { type ParsedModule, parseModules } from "./rego/ast.ts";
import { factsRead } from "./rego/facts.ts";
import { lookupsRead } from "./rego/lookups.ts";
import { type Stage, withStage } from "./stage.ts";
import { toolsFor } from "./tools.ts";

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
    const { refusals, warnings } = await lintRules(stage, modules, toolsFor(dir, tools));
    refuseAny(refusals);
    for (const line of linesOf(warnings)) options.warn?.(line);
    const signing = signingKey === undefined ? [] : await signingArguments(signingKey, scope, stage.root);
    const archive = await compileStage(stage, modules, signing);
    loadBundle(archive);
    return archive;
  });
}

/** Runs `opa build`, with a record of the facts and lookups that the modules read. */
export async function compileStage(stage: Stage, modules: ParsedModule[], flags: string[] = []): Promise<Uint8Array> {
  const record = ["recorded", ...factsRead(modules).map(recordName), ...lookupsRead(modules).map(lookupRecord)];
  const source = [`package ${FACTS_PACKAGE}`, ...record.map((name) => `${name} := true`)].join("\n\n");
  await writeFile(join(stage.root, `${FACTS_PACKAGE}.rego`), source);
  const entrypoints = [ENTRYPOINT, ...record.map((name) => `${FACTS_PACKAGE}/${name}`)].flatMap((path) => ["-e", path]);
  const built = await stage.opa(["build", "-t", "wasm", ...entrypoints, "-o", OUTPUT, ...flags, "--bundle", "."]);
  if (!built.ok) throw invalidBundle(stage.restorePaths(built.stdout + built.stderr).trim());
  return readFile(join(stage.root, OUTPUT));
}

const ALGORITHMS: Record<string, string> = {
  rsa: "RS256",
  ed25519: "EdDSA",
  prime256v1: "ES256",
  secp384r1: "ES384",
  secp521r1: "ES512",
};

function readKey(path: string): KeyObject | undefined {
  const pem = readText(path);
  try {
    return createPrivateKey(pem);
  } catch {
    return undefined;
  }
}

/** Leaves a clean copy of the key in `folder`, since OPA cannot read one that starts with a byte order mark. */
async function signingArguments(path: string, scope: string | undefined, folder: string): Promise<string[]> {
  const key = readKey(path);
  const algorithm = ALGORITHMS[key?.asymmetricKeyDetails?.namedCurve ?? key?.asymmetricKeyType ?? ""];
  if (!key || !algorithm) {
    const message = `${path} is not an unencrypted RSA, ECDSA or Ed25519 private key in PEM form`;
    throw new CountersignError("invalid_setting", message);
  }
  const copy = join(folder, ".signing-key.pem");
  await writeFile(copy, key.export({ type: "pkcs8", format: "pem" }), { mode: 0o600 });
  const claims = join(folder, ".claims.json");
  await writeFile(claims, JSON.stringify({ scope }));
  return ["--signing-key", copy, "--signing-alg", algorithm, "--claims-file", claims];
}

/** A folder of cases alone is judged by the base, which ships built, and so needs no `opa`. */
export const isBaseOnly = (dir: string): boolean =>
  listPolicyFiles(dir).every(({ kind }) => kind === "cases" || kind === "tools" || kind === "other");

export async function folderBundle(dir: string, tools?: string): Promise<Bundle> {
  return loadBundle(await (isBaseOnly(dir) ? readFile(DEFAULT_BUNDLE) : buildBundle(dir, { tools })));
}

export async function openCandidate(
  path: string,
  tools?: string,
): Promise<{ bundle: Bundle; dir: string | undefined }> {
  const unreadable = (cause: unknown): never => {
    throw new CountersignError("invalid_setting", `Cannot read the rules in ${path}: ${messageOf(cause)}`);
  };
  const dir = (await stat(path).catch(unreadable)).isDirectory() ? path : undefined;
  return { bundle: dir ? await folderBundle(dir, tools) : loadBundle(await readFile(path).catch(unreadable)), dir };
}
