import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { packagePath } from "../../src/base/package.ts";
import { type Database, type Db, openDatabase } from "../../src/store/database.ts";
import { asStoreError } from "../../src/store/failure.ts";
import { type FreshStore, freshEmbedded } from "../support/database.ts";

const log = createLog("silent");
const PATIENT = { timeout: 50_000, interval: 20 };

async function folder() {
  const store = await freshEmbedded();
  onTestFinished(store.remove);
  return store.dataDir;
}

async function open(dataDir) {
  const database = await openDatabase({ dataDir, log });
  onTestFinished(database.close);
  return database;
}

function startWriter(dataDir) {
  const child = spawn(process.execPath, [packagePath("test/store/writer.mjs"), dataDir]);
  const acknowledged = [];
  createInterface(child.stdout).on("line", (line) => acknowledged.push(Number(line)));
  const closed = once(child, "close");
  const kill = async () => {
    child.kill("SIGKILL");
    await closed;
  };
  onTestFinished(kill);
  return { acknowledged, kill };
}

test("keeps a second process out, and after a SIGKILL opens with every acknowledged row", async () => {
  const dataDir = await folder();
  const writer = startWriter(dataDir);
  await expect.poll(() => writer.acknowledged.length, PATIENT).toBeGreaterThan(50);
  await expect(openDatabase({ dataDir, log })).rejects.toThrow(`Another Countersign process is using ${dataDir}`);
  await writer.kill();
  const { rows } = await (await open(dataDir)).db.execute("select n from numbers order by n");
  expect(rows.map(({ n }) => n).slice(0, writer.acknowledged.length)).toEqual(writer.acknowledged);
});

test("opens after a first start that was killed half way, in a folder for its owner alone", async () => {
  const dataDir = join(await folder(), "my data", "é #1");
  mkdirSync(dataDir, { recursive: true, mode: 0o755 });
  const writer = startWriter(dataDir);
  await expect.poll(() => existsSync(join(dataDir, "store.new", "base")), PATIENT).toBe(true);
  await writer.kill();
  expect((await (await open(dataDir)).db.execute("select from keys")).rows).toEqual([]);
  if (process.platform !== "win32") expect(statSync(dataDir).mode & 0o777).toBe(0o700);
}, 120_000);

test("names both versions for a folder of another PostgreSQL major", async () => {
  const dataDir = await folder();
  writeFileSync(join(dataDir, "store", "PG_VERSION"), "17\n");
  await expect(openDatabase({ dataDir, log })).rejects.toThrow(/PostgreSQL 17, and this release embeds PostgreSQL \d+/);
});

describe("on a disk that is watched and can fail", () => {
  let store: FreshStore;
  let database: Database;
  let db: Db;
  const control = (name) => join(store.dataDir, "control", name);
  const value = async (query) => Object.values((await db.execute(query)).rows[0])[0];

  beforeAll(async () => {
    store = await freshEmbedded();
    mkdirSync(control(""));
    vi.stubEnv("TEST_DISK", control(""));
    vi.stubEnv("NODE_OPTIONS", `--require ${JSON.stringify(packagePath("test/store/faulty-disk.cjs"))}`);
    vi.stubEnv("PGSSLMODE", "require");
    vi.stubEnv("PGOPTIONS", "-c synchronous_commit=off");
    database = await openDatabase({ ...store, log });
    db = database.db;
    await db.execute("create table words (word text); create table bulk (filler text storage external)");
  });
  afterAll(async () => {
    await database?.close();
    await store?.remove();
    vi.unstubAllEnvs();
  });

  test("syncs the write-ahead log before it acknowledges a commit", async () => {
    const syncs = () => readFileSync(control("synced"), "utf8").match(/pg_wal/g)?.length ?? 0;
    for (let n = 0; n < 5; n++) {
      const before = syncs();
      await db.execute("insert into words values ('synced')");
      expect(syncs()).toBeGreaterThan(before);
    }
  });

  test.for(["full", "unsyncable", "crash"])(
    "acknowledges nothing during the fault %s, then recovers",
    async (fault) => {
      await db.execute(`insert into words values ('before ${fault}')`);
      writeFileSync(control(fault), "");
      for (let n = 0; n < 2; n++) {
        const error = await db.execute("insert into words values ('during')").catch(asStoreError);
        expect(error.code).toBe("store_unavailable");
      }
      rmSync(control(fault));
      await vi.waitFor(() => db.execute(`insert into words values ('after ${fault}')`), PATIENT);
      expect(await value(`select count(*) from words where word like '% ${fault}'`)).toBe("2");
    },
  );

  test("checkpoints and vacuums by itself", async () => {
    const wal = join(store.dataDir, "store", "pg_wal");
    const [oldest] = readdirSync(wal).sort();
    await db.execute("insert into bulk select repeat('x', 1500) from generate_series(1, 50000)");
    await db.execute("delete from bulk");
    await expect.poll(() => readdirSync(wal), PATIENT).not.toContain(oldest);
    await expect.poll(() => value("select pg_relation_size('bulk')"), { ...PATIENT, interval: 200 }).toBe("0");
  });
});
