// Copies a policy's sources into a temporary folder, so that `opa build`, `eval` and `test` all see the same ones.

import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import { packagePath } from "../base/package.ts";
import { readText } from "../base/settings/file.ts";
import { mergeData } from "./data.ts";
import { listPolicyFiles, type PolicyFile } from "./folder.ts";
import { type OpaResult, runOpa } from "./opa.ts";
import { type Refusal, refuseAny } from "./refusal.ts";

export interface Module {
  /** Its path in the stage and in the bundle. */
  name: string;
  /** The file that it came from. */
  path: string;
  text: string;
  /** Whether it is the base's or the library's. */
  shipped: boolean;
}

export interface Sources {
  modules: Module[];
  data: JsonObject;
}

export interface StageOptions {
  /** Rego that a bundle leaves out. */
  include?: ("test" | "invariants")[];
}

export interface Stage extends Sources {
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
export function readSources(dir: string | undefined, { include = [] }: StageOptions = {}): Sources {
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
