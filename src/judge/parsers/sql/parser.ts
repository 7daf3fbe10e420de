// Runs PostgreSQL's own parser, compiled to WASM.

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { loadModule, parseSync, SqlError } from "libpg-query";
import type { ParsedSql } from "../../../policy/parsed.ts";
import { readStatements } from "./statements.ts";

const MAX_MESSAGE_LENGTH = 120;

const folder = dirname(createRequire(import.meta.url).resolve("libpg-query"));
const wasm = await WebAssembly.compile(await readFile(join(folder, "libpg-query.wasm")));

/** False during a parse. A timeout skips even `finally`, so it stays false for an instance that was stopped halfway. */
let isSound = false;
let starting: Promise<void> | undefined;

export function prepare(): Promise<void> | undefined {
  if (isSound) return undefined;
  starting ??= loadModule({ wasm })
    .then(() => {
      // The first parse compiles much of the WASM, which no call should be charged for.
      parseSync("SELECT 1");
      isSound = true;
    })
    .finally(() => {
      starting = undefined;
    });
  return starting;
}

const unread = (why: string): ParsedSql => ({ statements: [], unknown: [why] });

function treeOf(text: string): unknown {
  isSound = false;
  try {
    return parseSync(text).stmts;
  } finally {
    isSound = true;
  }
}

export function parse(value: unknown): ParsedSql {
  if (typeof value !== "string") return unread("the SQL is not text");
  // The parser would stop at it, and a driver might not.
  if (value.includes("\0")) return unread("the SQL has a NUL character");
  if (!isSound) return unread("the SQL parser was starting again after a timeout");
  try {
    const { statements, unknown } = readStatements(value.trim() === "" ? [] : treeOf(value));
    if (statements.length === 0) unknown.push("the SQL has no statement");
    if (value.includes("\\'")) unknown.push("a quote after a backslash ends a string or not, by the server's settings");
    return { statements, unknown };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return unread(`it does not parse as PostgreSQL: ${error.message.slice(0, MAX_MESSAGE_LENGTH)}`);
  }
}
