// Merges a folder's data files into one document, each at its folder's path, as OPA does.

import { CountersignError, messageOf } from "../base/errors.ts";
import { readJson } from "../base/json/read.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import { readText, readUserFile } from "../base/settings/file.ts";
import type { PolicyFile } from "./folder.ts";
import { type Refusal, refuseAny } from "./refusal.ts";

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
