// Brings a store up to this release's schema, or refuses it untouched.

import { readMigrationFiles } from "drizzle-orm/migrator";
import { CountersignError } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import { packagePath } from "../base/package.ts";
import type { SqlSession } from "./connections.ts";

export interface Migration {
  digest: string;
  statements: string;
}

const OLDEST_MAJOR = 15;

export function readMigrations(): Migration[] {
  return readMigrationFiles({ migrationsFolder: packagePath("migrations") }).map(({ sql }) => {
    // A checkout on Windows may change the line ends.
    // drizzle-kit names a schema here and there, but the store is in the user's own.
    const statements = sql.join("").replaceAll("\r\n", "\n").replaceAll('"public".', "");
    return { digest: digestOf(statements), statements };
  });
}

const refusal = (message: string): CountersignError => new CountersignError("invalid_setting", message);

async function checkServer(tx: SqlSession): Promise<void> {
  const { rows } = await tx.query(
    "select current_setting('server_version_num')::int / 10000 as major, current_setting('server_encoding') as encoding",
  );
  const { major, encoding } = rows[0];
  if (major < OLDEST_MAJOR) throw refusal(`The database is PostgreSQL ${major}; use ${OLDEST_MAJOR} or later.`);
  if (encoding !== "UTF8") throw refusal(`The database's encoding is ${encoding}; create it with ENCODING 'UTF8'.`);
}

export const isKnown = (digests: string[], migrations: Migration[]): boolean =>
  digests.every((digest, step) => digest === migrations[step]?.digest);

/** How many of the migrations the store has had, or undefined if it is no store yet. It changes nothing. */
export async function appliedSteps(tx: SqlSession, migrations: Migration[]): Promise<number | undefined> {
  await checkServer(tx);
  const found = await tx.query(
    "select from pg_tables where tablename = 'countersign_migrations' and schemaname = any(current_schemas(false))",
  );
  if (found.rowCount === 0) return undefined;
  const { rows } = await tx.query("select digest from countersign_migrations order by step");
  const digests = rows.map(({ digest }) => digest);
  if (isKnown(digests, migrations)) return digests.length;
  throw refusal(
    "The store was written by a newer or unknown release of Countersign, and is left untouched. Run that release, or set another DATABASE_URL or COUNTERSIGN_DATA_DIR.",
  );
}

/** Until the transaction ends, no gateway starts on the store. */
export async function lockSchema(tx: SqlSession): Promise<void> {
  await tx.query("set local statement_timeout = 0; select pg_advisory_xact_lock(1, 0)");
}

/** Run it in a transaction. Replicas that start together take turns. */
export async function migrate(tx: SqlSession, migrations: Migration[]): Promise<void> {
  await lockSchema(tx);
  const applied = await appliedSteps(tx, migrations);
  // Not `if not exists`, which needs the right to create tables even when there is nothing to do.
  if (applied === undefined) {
    await tx.query("create table countersign_migrations (step integer primary key, digest text not null)");
  }
  for (const [step, { digest, statements }] of migrations.entries()) {
    if (step < (applied ?? 0)) continue;
    await tx.query(statements);
    await tx.query("insert into countersign_migrations values ($1, $2)", [step, digest]);
  }
}
