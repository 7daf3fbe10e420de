// Writes a backup from one snapshot of the store, which goes on serving meanwhile.

import { existsSync } from "node:fs";
import { pipeline, Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { escapeIdentifier } from "pg";
import { CountersignError } from "../../../base/errors.ts";
import { VERSION } from "../../../base/package.ts";
import { ContentDigest } from "../../../receipts/checkpoint.ts";
import type { SqlSession } from "../../../store/connections.ts";
import { type DatabaseOptions, visitStore } from "../../../store/database.ts";
import { storeFolder } from "../../../store/embedded/open.ts";
import { asStoreError } from "../../../store/failure.ts";
import { appliedSteps, type Migration, readMigrations } from "../../../store/migrate.ts";
import {
  BATCH_BYTES,
  BATCH_ROWS,
  type BackupRow,
  type Counts,
  FORMAT,
  FORMAT_VERSION,
  type Header,
  layoutAfter,
  type Mark,
  NO_TIMEOUTS,
  type Table,
} from "./format.ts";

/** Sizes are read first, since a row may have a hundred bytes or many millions. */
async function* rowsOf(tx: SqlSession, { name, columns }: Table): AsyncGenerator<BackupRow[]> {
  const table = escapeIdentifier(name);
  const texts = columns.map((column) => `${escapeIdentifier(column.name)}::text`);
  const size = texts.map((text) => `coalesce(octet_length(${text}), 0)`).join(" + ");
  const text = `select ${texts} from ${table} where ctid = any($1::tid[])`;
  const read = async (places: string[]): Promise<BackupRow[]> => {
    const query = { text, rowMode: "array" };
    return (await tx.query(query, [places])).rows;
  };
  await tx.query(`declare sizes no scroll cursor for select ctid::text as place, ${size} as size from ${table}`);
  for (;;) {
    const { rows } = await tx.query(`fetch ${BATCH_ROWS} from sizes`);
    if (rows.length === 0) break;
    const places: string[] = [];
    let bytes = 0;
    for (const row of rows) {
      places.push(row.place);
      bytes += row.size;
      if (bytes < BATCH_BYTES) continue;
      yield await read(places.splice(0));
      bytes = 0;
    }
    if (places.length > 0) yield await read(places);
  }
  await tx.query("close sizes");
}

async function* textOf(tx: SqlSession, applied: Migration[], counts: Counts): AsyncGenerator<string> {
  const digest = new ContentDigest();
  const line = (value: Header | Mark | BackupRow): string => {
    const text = JSON.stringify(value);
    digest.add(text);
    return `${text}\n`;
  };
  const migrations = applied.map((migration) => migration.digest);
  yield line({
    format: FORMAT,
    version: FORMAT_VERSION,
    release: VERSION,
    created_at: new Date().toISOString(),
    migrations,
  });
  const { tables, sequences } = layoutAfter(applied.length);
  try {
    for (const table of tables) {
      yield line({ table: table.name, columns: table.columns.map(({ name }) => name) });
      let count = 0;
      for await (const rows of rowsOf(tx, table)) {
        count += rows.length;
        yield rows.map(line).join("");
      }
      counts[table.name] = count;
    }
    // Sequences are in no snapshot. Read last, they are past every value that it holds.
    for (const sequence of sequences) {
      const { rows } = await tx.query(`select last_value::text, is_called from ${escapeIdentifier(sequence)}`);
      yield line({ sequence, ...rows[0] });
    }
  } catch (error) {
    throw asStoreError(error) ?? error;
  }
  yield line({ digest: digest.value });
}

/** `save` reads the bytes to their end, or throws. */
export async function writeBackup(store: DatabaseOptions, save: (bytes: Readable) => Promise<void>): Promise<Counts> {
  const where = store.url ? "at DATABASE_URL" : `in ${store.dataDir} (COUNTERSIGN_DATA_DIR)`;
  const absent = new CountersignError("invalid_setting", `There is no store ${where}.`);
  if (!store.url && !existsSync(storeFolder(store.dataDir))) throw absent;
  return visitStore(store, async (tx) => {
    await tx.query(`set transaction isolation level repeatable read, read only; ${NO_TIMEOUTS}`);
    // Or the planner would scan a whole table for each batch.
    await tx.query("set local random_page_cost = 0.01");
    const migrations = readMigrations();
    const steps = await appliedSteps(tx, migrations);
    if (!steps) throw absent;
    const counts: Counts = {};
    const text = Readable.from(textOf(tx, migrations.slice(0, steps), counts), { objectMode: false });
    // A failure reaches `save`, through the stream that it reads.
    await save(pipeline(text, createGzip({ level: 1 }), () => {}));
    return counts;
  });
}
