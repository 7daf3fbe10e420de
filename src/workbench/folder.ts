// Sorts the files of a policy folder by what they are for.

import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { CountersignError, messageOf } from "../base/errors.ts";

/** `stray` looks like rules or data, but under a name that OPA would pass over. */
export type FileKind = "rules" | "data" | "test" | "invariants" | "cases" | "tools" | "stray" | "other";

export interface PolicyFile {
  kind: FileKind;
  /** As the user would type it. */
  path: string;
  /** Within the folder, with forward slashes. */
  relative: string;
}

/** The first match counts. */
const KINDS: [RegExp, FileKind][] = [
  [/_test\.rego$/, "test"],
  [/^invariants\.rego$/, "invariants"],
  [/\.rego$/, "rules"],
  [/^data\.(json|ya?ml)$/, "data"],
  [/(^|\.)cases\.ya?ml$/, "cases"],
  [/^tools\.json$/, "tools"],
  [/^(countersign\.(json|ya?ml)|package(-lock)?\.json)$/, "other"],
  [/\.(json|ya?ml|rego|rego\.txt)$/i, "stray"],
];

function walk(path: string, relative: string): PolicyFile[] {
  if (!statSync(path).isDirectory()) {
    return [{ kind: KINDS.find(([pattern]) => pattern.test(basename(path)))?.[1] ?? "other", path, relative }];
  }
  return readdirSync(path)
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .sort()
    .flatMap((name) => walk(join(path, name), relative ? `${relative}/${name}` : name));
}

/** Follows links, and leaves out hidden files and folders. */
export function listPolicyFiles(dir: string): PolicyFile[] {
  try {
    if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) throw new Error("it is not a folder");
    return walk(dir, "");
  } catch (cause) {
    throw new CountersignError("invalid_setting", `Cannot read the rules in ${dir}: ${messageOf(cause)}`);
  }
}
