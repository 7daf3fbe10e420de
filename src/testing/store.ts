// Empty embedded stores for tests. Making one takes seconds, so one is made for each schema and then copied.

import { copyFileSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";
import { createLog } from "../base/log.ts";
import { packagePath } from "../base/package.ts";
import { openDatabase } from "../store/database.ts";
import { storeFolder } from "../store/embedded/open.ts";
import { readMigrations } from "../store/migrate.ts";

const CACHE = packagePath("node_modules/.cache/countersign");
/** PostgreSQL's `template1` and `template0`. They are two thirds of the files, and only `create database` reads them. */
const UNUSED = ["base/1", "base/4"];

/** Undefined where the package's folder cannot be written to. */
async function findTemplate(): Promise<string | undefined> {
  const { dependencies } = JSON.parse(await readFile(packagePath("package.json"), "utf8"));
  const version = digestOf(canonicalJson([dependencies["@electric-sql/pglite"], readMigrations()]));
  const folder = join(CACHE, `store-${version.slice(-16)}`);
  if (existsSync(folder)) return folder;
  const draft = await mkdir(CACHE, { recursive: true })
    .then(() => mkdtemp(`${folder}.`))
    .catch(() => undefined);
  if (!draft) return undefined;
  try {
    await (await openDatabase({ dataDir: draft, log: createLog("silent") })).close();
    for (const name of UNUSED) await rm(join(storeFolder(draft), name), { recursive: true });
    await rename(storeFolder(draft), folder);
  } catch (error) {
    // Another process may have finished first.
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return folder;
}

/** Several times quicker than `fs.cp`, which inspects each file and its parents. */
function copyFolder(from: string, to: string): void {
  mkdirSync(to, { mode: 0o700 });
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    (entry.isDirectory() ? copyFolder : copyFileSync)(join(from, entry.name), join(to, entry.name));
  }
}

let template: Promise<string | undefined> | undefined;

/** Puts a migrated store, with no key and no id of its own yet, into an empty data folder. */
export async function prepareStore(dataDir: string): Promise<void> {
  template ??= findTemplate();
  const folder = await template;
  if (folder) copyFolder(folder, storeFolder(dataDir));
}
