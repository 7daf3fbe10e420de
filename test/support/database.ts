// An empty, migrated store for one test file: PostgreSQL with TEST_STORE=postgres, otherwise the embedded one.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, open, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { waitForLock } from "fs-native-extensions";
import pg from "pg";
import manifest from "../../package.json" with { type: "json" };
import { canonicalJson, digestOf } from "../../src/base/json/canonical.ts";
import { createLog } from "../../src/base/log.ts";
import { packagePath } from "../../src/base/package.ts";
import { openDatabase } from "../../src/store/database.ts";
import { readMigrations } from "../../src/store/migrate.ts";

export interface FreshStore {
  url?: string;
  dataDir: string;
  remove(): Promise<void>;
}

const newFolder = () => mkdtemp(join(tmpdir(), "countersign-test-"));
const removeFolder = (folder) => rm(folder, { recursive: true, force: true });

/** A first start takes seconds, so it is made once for each set of migrations and then copied. */
async function template() {
  const cache = packagePath("node_modules/.cache/countersign");
  const version = canonicalJson([manifest.dependencies["@electric-sql/pglite"], readMigrations()]);
  const folder = join(cache, digestOf(version).slice(-16));
  if (existsSync(folder)) return folder;
  await mkdir(cache, { recursive: true });
  const lock = await open(`${folder}.lock`, "a");
  try {
    await waitForLock(lock.fd);
    if (existsSync(folder)) return folder;
    const database = await openDatabase({ dataDir: `${folder}.new`, log: createLog("silent") });
    await database.close();
    await rename(`${folder}.new`, folder);
    return folder;
  } finally {
    await lock.close();
  }
}

export async function freshEmbedded(): Promise<FreshStore> {
  const dataDir = await newFolder();
  await cp(await template(), dataDir, { recursive: true });
  return { dataDir, remove: () => removeFolder(dataDir) };
}

export async function onServer(url, statement) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return await client.query(statement);
  } finally {
    await client.end();
  }
}

/** The database is migrated when it is first opened. */
export async function freshPostgres(server = process.env.TEST_POSTGRES_URL): Promise<FreshStore> {
  if (!server) throw new Error("Tests on PostgreSQL need TEST_POSTGRES_URL");
  const name = `countersign_test_${randomUUID().replaceAll("-", "")}`;
  await onServer(server, `create database ${name} template template0 encoding 'UTF8'`);
  const url = new URL(server);
  url.pathname = name;
  const dataDir = await newFolder();
  const remove = async () => {
    await onServer(server, `drop database if exists ${name} with (force)`);
    await removeFolder(dataDir);
  };
  return { url: url.href, dataDir, remove };
}

export const freshStore = () => (process.env.TEST_STORE === "postgres" ? freshPostgres() : freshEmbedded());

/** With no schema yet, as a backup of an earlier release needs. */
export async function unopenedStore(): Promise<FreshStore> {
  if (process.env.TEST_STORE === "postgres") return freshPostgres();
  const dataDir = await newFolder();
  return { dataDir, remove: () => removeFolder(dataDir) };
}
