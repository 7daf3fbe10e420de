// Restores a backup into an empty store in one transaction: at the backup's schema, and then migrated to today's.

import { escapeIdentifier } from "pg";
import { CountersignError, messageOf } from "../../../base/errors.ts";
import type { ByteStream } from "../../../receipts/lines.ts";
import type { SqlSession } from "../../../store/connections.ts";
import { type DatabaseOptions, visitStore } from "../../../store/database.ts";
import { sqlState } from "../../../store/failure.ts";
import { textArray } from "../../../store/insert.ts";
import { appliedSteps, lockSchema, migrate, readMigrations } from "../../../store/migrate.ts";
import {
  type BackupRow,
  type Counts,
  type Header,
  layoutAfter,
  NO_TIMEOUTS,
  type StoreLayout,
  type Table,
} from "./format.ts";
import { type BackupPart, damaged, openBackup } from "./read.ts";

export interface Restored {
  header: Header;
  counts: Counts;
  /** Holds that were live, and now are not. */
  expired: number;
}

const notEmpty = (): CountersignError =>
  new CountersignError(
    "already_exists",
    "The store is not empty, and is left untouched. Restore into a new database or COUNTERSIGN_DATA_DIR, before any gateway starts on it.",
  );

async function checkEmpty(tx: SqlSession, { tables }: StoreLayout): Promise<void> {
  const anyRow = tables.map(({ name }) => `exists (select from ${escapeIdentifier(name)})`).join(" or ");
  if ((await tx.query(`select where ${anyRow}`)).rowCount) throw notEmpty();
}

async function insert(tx: SqlSession, { name, columns }: Table, rows: BackupRow[]): Promise<void> {
  if (rows.some((row) => row.length !== columns.length)) throw damaged(`a row does not fit ${name}`);
  const names = columns.map((column) => escapeIdentifier(column.name));
  const values = columns.map(({ type }, at) => `${names[at]}::${type}`);
  const arrays = columns.map((_, at) => `$${at + 1}::text[]`);
  const statement = `insert into ${escapeIdentifier(name)} (${names}) select ${values} from unnest(${arrays}) as given(${names})`;
  try {
    await tx.query(
      statement,
      columns.map((_, at) => textArray(rows.map((row) => row[at] ?? null))),
    );
  } catch (error) {
    throw /^2[23]/.test(sqlState(error) ?? "") ? damaged(messageOf(error)) : error;
  }
}

/** Names and types come from this release's layout, never from the file. */
async function load(tx: SqlSession, parts: AsyncIterable<BackupPart>, layout: StoreLayout): Promise<Counts> {
  const counts: Counts = {};
  const sequences: unknown[][] = [];
  let table: Table | undefined;
  for await (const part of parts) {
    if (Array.isArray(part)) {
      if (!table) throw damaged("rows come before their table");
      await insert(tx, table, part);
      counts[table.name] = (counts[table.name] ?? 0) + part.length;
    } else if ("table" in part) {
      table = layout.tables.find(
        ({ name, columns }) => name === part.table && `${columns.map((column) => column.name)}` === `${part.columns}`,
      );
      if (!table) throw damaged("a table is not one of its release");
      counts[table.name] = 0;
    } else if (layout.sequences[sequences.length] === part.sequence) {
      sequences.push([escapeIdentifier(part.sequence), part.last_value, part.is_called]);
    } else throw damaged("a sequence is not one of its release");
  }
  if (Object.keys(counts).length + sequences.length < layout.tables.length + layout.sequences.length) {
    throw damaged("a table or sequence is missing");
  }
  // Only now, since no rollback undoes it.
  for (const values of sequences) await tx.query("select setval($1::regclass, $2, $3)", values);
  return counts;
}

/**
 * A hold that is live in the backup may since have been released or denied, so it is expired. `keepHolds` is for a
 * store that has not run since the backup.
 */
export async function restoreBackup(
  store: DatabaseOptions,
  bytes: ByteStream,
  { keepHolds = false } = {},
): Promise<Restored> {
  const { header, parts } = await openBackup(bytes);
  const migrations = readMigrations();
  const steps = header.migrations.length;
  return visitStore(store, async (tx) => {
    await tx.query(NO_TIMEOUTS);
    await lockSchema(tx);
    if (((await appliedSteps(tx, migrations)) ?? 0) > steps) throw notEmpty();
    await migrate(tx, migrations.slice(0, steps));
    const layout = layoutAfter(steps);
    await checkEmpty(tx, layout);
    const counts = await load(tx, parts, layout);
    await migrate(tx, migrations);
    await tx.query(`analyze ${layoutAfter(migrations.length).tables.map(({ name }) => escapeIdentifier(name))}`);
    if (keepHolds) return { header, counts, expired: 0 };
    // An MCP call may have been repeated since, as a hold may have been released.
    await tx.query("delete from mcp_repeats");
    // A standing approval may have been revoked since.
    await tx.query("update holds set standing_until = now() where standing_until > now()");
    // The gateway then records each expiry, and sends its event, as it does for any other.
    const { rowCount } = await tx.query(
      "update holds set expires_at = now() where finished_at is null and expires_at > now()",
    );
    return { header, counts, expired: rowCount ?? 0 };
  });
}
