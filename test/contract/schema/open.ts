import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";
import { createLog } from "../../../src/base/log.ts";
import { Sandbox } from "../../../src/base/sandbox/sandbox.ts";
import { SchemaChecker } from "../../../src/contract/schema/checker.ts";

/** A string is taken as JSON text already, for what a JavaScript literal cannot spell. */
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const numbered = (count, make) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`p${n}`, make(n)]));

export function openChecker(budgetMs = 30_000) {
  const entry = fileURLToPath(new URL("worker.js", import.meta.url));
  const sandbox = new Sandbox({ entry, budgetMs, log: createLog("silent") });
  afterAll(() => sandbox.close());
  return new SchemaChecker(sandbox);
}
