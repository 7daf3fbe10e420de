import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { packagePath } from "../../src/base/package.ts";
import { layoutAfter } from "../../src/cli/operations/backup/format.ts";
import { restoreBackup } from "../../src/cli/operations/backup/restore.ts";
import { writeBackup } from "../../src/cli/operations/backup/write.ts";
import { openDatabase, visitStore } from "../../src/store/database.ts";
import { readMigrations } from "../../src/store/migrate.ts";
import { runLocal } from "../support/command.ts";
import { freshPostgres, onServer, unopenedStore } from "../support/database.ts";
import { postgresUrl } from "../support/needs.ts";

const FIRST = packagePath("test/fixtures/store/format-1.backup");
const first = readFileSync(FIRST);
const firstText = gunzipSync(first).toString();

const made = [];
afterAll(() => Promise.all(made.map((store) => store.remove())));
async function newStore(make = unopenedStore) {
  made.push(await make());
  return { ...made.at(-1), log: createLog("silent") };
}
const query = (store, statement) => visitStore(store, async (tx) => (await tx.query(statement)).rows);
const restore = (store, bytes, options = undefined) => restoreBackup(store, Readable.from([bytes]), options);
async function backUp(store) {
  const parts = [];
  await writeBackup(store, async (stream) => void parts.push(await buffer(stream)));
  return parts[0];
}
/** Less the header and the digest, in an order that no engine decides. */
const contentOf = (bytes) => gunzipSync(bytes).toString().trim().split("\n").slice(1, -1).sort();

test("a backup that is not whole restores nothing; a whole one expires its live holds, and only once", async () => {
  const store = await newStore();
  const flipped = Buffer.from(first);
  flipped[first.length - 6] ^= 1;
  const lines = firstText.trim().split("\n");
  for (const damaged of [
    first.subarray(0, first.length - 4),
    flipped,
    gzipSync(lines.slice(0, -1).join("\n")),
    gzipSync(firstText.replace("finance-lead", "finance-dead")),
  ]) {
    await expect(restore(store, damaged)).rejects.toThrow("cut off or damaged");
  }

  const restored = await runLocal(store, "restore", FIRST);
  expect([restored.code, restored.stdout]).toEqual([0, expect.stringContaining("Restored")]);
  await expect(restore(store, first)).rejects.toMatchObject({ code: "already_exists" });
  const [found] = await query(
    store,
    `select (select count(*)::int from holds where finished_at is null and expires_at > now()) as live,
       nextval('event_ids') > (select max(id) from events) as goes_on,
       array(select relname::text from pg_class where relnamespace = 'public'::regnamespace and relkind in ('r', 'S')) as names`,
  );
  expect(found).toMatchObject({ live: 0, goes_on: true });
  const { tables, sequences } = layoutAfter(readMigrations().length);
  const covered = [...tables.map(({ name }) => name), ...sequences];
  expect(found.names.filter((name) => !covered.includes(name)).sort()).toEqual([
    "countersign_migrations",
    "deployment",
  ]);

  const file = join(store.dataDir, "saved here", "store.backup");
  expect((await runLocal(store, "backup", file)).code).toBe(0);
  expect(statSync(file).mode & 0o077).toBe(0);
  expect(gunzipSync(readFileSync(file)).toString()).toContain("Lives in Zürich");
}, 300_000);

test("a restore ends standing approvals, which may have been revoked since", async () => {
  const [source, target] = [await newStore(), await newStore()];
  await restore(source, first);
  await query(source, "update holds set standing_until = now() + interval '1 hour'");
  await restore(target, await backUp(source));
  expect(await query(target, "select bool_or(standing_until > now()) as stands from holds")).toEqual([
    { stands: false },
  ]);
}, 300_000);

test.each([
  ["a newer format", gzipSync(firstText.replace('"version":1', '"version":2')), "newer or unknown"],
  ["a newer schema", gzipSync(firstText.replace('"migrations":[', '"migrations":["sha256:0",')), "newer or unknown"],
  ["another kind of file", gzipSync("{}"), "not a backup"],
  ["a file that is not gzip", Buffer.from("select 1"), "not whole gzip"],
])("%s is refused before the store is touched", async (_name, bytes, message) => {
  const dataDir = join(tmpdir(), randomUUID());
  await expect(restore({ dataDir, log: createLog("silent") }, bytes)).rejects.toThrow(message);
  expect(existsSync(dataDir)).toBe(false);
});

describe.skipIf(!postgresUrl())("with PostgreSQL", () => {
  test("a store moves there with every value intact, in many batches", async () => {
    const [source, target] = [await newStore(), await newStore(freshPostgres)];
    await restore(source, first, { keepHolds: true });
    await query(
      source,
      `insert into cases select 'case_' || n, to_json(repeat('é\\', case when n % 2000 = 0 then 1500000 else n % 50 end))::text, now()
       from generate_series(1, 4500) n`,
    );
    const saved = await backUp(source);
    expect((await restore(target, saved, { keepHolds: true })).counts.cases).toBeGreaterThan(4500);
    expect(contentOf(await backUp(target))).toEqual(contentOf(saved));
  }, 300_000);

  test("a backup is one snapshot, and a store of an unknown release is refused", async () => {
    const store = await newStore(freshPostgres);
    await expect(backUp(store)).rejects.toThrow("There is no store");
    await (await openDatabase(store)).close();
    // More than the streams buffer, so that the later tables are read only once the bytes are taken.
    await onServer(
      store.url,
      `insert into cases select n, (select string_agg(md5(n || ' ' || m), '') from generate_series(1, 100) m), now() from generate_series(1, 5000) n`,
    );
    const counts = await writeBackup(store, async (bytes) => {
      await onServer(store.url, "insert into webhook_cursors values ('late', 1)");
      await buffer(bytes);
    });
    expect(counts.webhook_cursors).toBe(0);
    await onServer(store.url, "insert into countersign_migrations values (999, 'sha256:0')");
    await expect(backUp(store)).rejects.toThrow("newer or unknown");
    await expect(restore(store, first)).rejects.toThrow("newer or unknown");
  });
});
