// Copies a policy's sources into a temporary folder, the stage, and runs `opa` there, so that `opa build`, `eval` and
// `test` all see the same files.

import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { CountersignError } from "../base/errors.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import { packagePath } from "../base/package.ts";
import { readText } from "../base/settings/file.ts";
import { listPolicyFiles, mergeData, type PolicyFile } from "./folder.ts";
import { type Refusal, refuseAny } from "./refusal.ts";

export interface OpaResult {
  /** Whether it exited with 0. */
  ok: boolean;
  stdout: string;
  stderr: string;
}

export interface OpaOptions {
  cwd?: string;
  stdin?: string;
}

const MAX_OUTPUT_BYTES = 500 * 1024 * 1024;

const INSTALL = `This command needs OPA 1.0 or later, and there is no \`opa\` on PATH. Install it with one of:
  brew install opa
  conda install -c conda-forge opa
or download it: https://www.openpolicyagent.org/docs#1-download-opa
The gateway itself runs without it.`;

/** Rejects only when `opa` could not run to its end. */
export function runOpa(args: string[], { cwd, stdin }: OpaOptions = {}): Promise<OpaResult> {
  return new Promise((resolve, reject) => {
    const child = execFile("opa", args, { cwd, maxBuffer: MAX_OUTPUT_BYTES }, (error, stdout, stderr) => {
      if (!error || typeof error.code === "number") return resolve({ ok: !error, stdout, stderr });
      const message = error.code === "ENOENT" ? INSTALL : `Cannot run opa: ${error.signal ?? error.code}`;
      reject(new CountersignError("invalid_setting", message));
    });
    // It may exit before reading, and then its own message says why.
    child.stdin?.on("error", () => {}).end(stdin);
  });
}

export interface Module {
  /** Its path in the stage and in the bundle. */
  name: string;
  /** The file that it came from. */
  path: string;
  text: string;
  /** Whether it is the base's or the library's. */
  shipped: boolean;
}

export interface PolicySources {
  modules: Module[];
  data: JsonObject;
}

export interface StageOptions {
  /** Rego that a bundle leaves out. */
  include?: ("test" | "invariants")[];
}

export interface Stage extends PolicySources {
  /** Holds the modules and one `data.json`. */
  root: string;
  /** Runs `opa` in the root, so pass it `--bundle .`. */
  opa(args: string[], stdin?: string): Promise<OpaResult>;
  /** Replaces staged names in OPA's output with the user's paths. */
  restorePaths(text: string): string;
}

function moduleOf({ path, relative }: PolicyFile, folder: string): Module {
  const text = readText(path).replace(/\r\n?/g, "\n");
  return { name: `${folder}/${relative}`, path, text, shipped: folder !== "rules" };
}

function shippedModules(name: string): Module[] {
  const files = listPolicyFiles(packagePath(`policies/${name}`));
  return files.filter(({ kind }) => kind === "rules").map((file) => moduleOf(file, `countersign/${name}`));
}

function strayRefusal({ path, relative }: PolicyFile): Refusal {
  if (/\.rego/i.test(relative)) return { file: path, message: "would be ignored; end its name in .rego" };
  const extension = extname(relative);
  const stem = relative.slice(0, -extension.length);
  const fix = `move it to ${stem}/data${extension.toLowerCase()} to read it as data.${stem.replaceAll("/", ".")}`;
  const message = `would be ignored, since OPA reads only data.json and data.yaml; ${fix}, or out of the folder`;
  return { file: path, message };
}

/** The base, the library and the folder. With no folder, the first two alone. */
export function readSources(dir: string | undefined, { include = [] }: StageOptions = {}): PolicySources {
  const files = dir === undefined ? [] : listPolicyFiles(dir);
  const ofKind = (...kinds: string[]): PolicyFile[] => files.filter(({ kind }) => kinds.includes(kind));
  refuseAny(ofKind("stray").map(strayRefusal));
  const own = ofKind("rules", ...include).map((file) => moduleOf(file, "rules"));
  return { modules: [...shippedModules("base"), ...shippedModules("lib"), ...own], data: mergeData(ofKind("data")) };
}

/** The stage is removed when `use` settles. */
export async function withStage<T>(
  dir: string | undefined,
  options: StageOptions,
  use: (stage: Stage) => Promise<T>,
): Promise<T> {
  const sources = readSources(dir, options);
  const root = await mkdtemp(join(tmpdir(), "countersign-rules-"));
  try {
    for (const { name, text } of [...sources.modules, { name: "data.json", text: writeJson(sources.data) }]) {
      await mkdir(dirname(join(root, name)), { recursive: true });
      await writeFile(join(root, name), text);
    }
    const paths = new Map(sources.modules.map(({ name, path }) => [name, path]));
    return await use({
      ...sources,
      root,
      opa: (args, stdin) => runOpa(args, { cwd: root, ...(stdin !== undefined && { stdin }) }),
      restorePaths: (text) =>
        text.replace(/(?<![\w./-])\/?((?:rules|countersign)\/.*?\.rego)/g, (all, name) => paths.get(name) ?? all),
    });
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}
