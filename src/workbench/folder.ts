// Reads a policy folder: sorts its files by purpose, and merges its data files into one document as OPA does.

import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { CountersignError, messageOf } from "../base/errors.ts";
import { readJson } from "../base/json/read.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import { readText, readUserFile } from "../base/settings/file.ts";
import { type Refusal, refuseAny } from "./refusal.ts";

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

function readData(path: string): unknown {
  if (!path.endsWith(".json")) return readUserFile(path, { plainNumbers: true }).value;
  const text = readText(path);
  const { value, duplicates } = readJson(text);
  if (duplicates.length > 0) throw new Error(`repeats the key at ${duplicates.join(", ")}`);
  return value;
}

function merge(earlier: unknown, later: unknown, at: string): unknown {
  if (earlier === undefined) return later;
  if (!isObject(earlier) || !isObject(later)) throw new Error(`sets ${at}, which another data file also sets`);
  const merged = new Map(Object.entries(earlier));
  for (const [key, value] of Object.entries(later)) merged.set(key, merge(merged.get(key), value, `${at}.${key}`));
  return Object.fromEntries(merged);
}

export function mergeData(files: PolicyFile[]): JsonObject {
  const refusals: Refusal[] = [];
  let data: unknown = {};
  for (const { path, relative } of files) {
    try {
      const content = readData(path);
      const folders = relative.split("/").slice(0, -1);
      if (content === null) continue;
      if (folders.length === 0 && !isObject(content)) throw new Error("must hold an object, since it is all of `data`");
      const placed = folders.reduceRight((inner: unknown, folder) => ({ [folder]: inner }), content);
      data = merge(data, placed, "data");
    } catch (error) {
      if (error instanceof CountersignError) throw error;
      refusals.push({ file: path, message: messageOf(error) });
    }
  }
  refuseAny(refusals);
  return data as JsonObject;
}
