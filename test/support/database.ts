// An empty, migrated store for one test file: PostgreSQL with TEST_STORE=postgres, otherwise the embedded one.

import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { prepareStore } from "../../src/testing/store.ts";

export interface FreshStore {
  url?: string;
  dataDir: string;
  remove(): Promise<void>;
}

const newFolder = () => mkdtemp(join(process.env.TEST_STORES_FOLDER ?? tmpdir(), "countersign-test-"));
const removeFolder = (folder) => rm(folder, { recursive: true, force: true });

export async function freshEmbedded(): Promise<FreshStore> {
  const dataDir = await newFolder();
  await prepareStore(dataDir);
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
