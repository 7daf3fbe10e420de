// A backup is gzip over lines of JSON: a header, each table and its rows, the sequences, and a digest of all those.
// A row is an array of its values as PostgreSQL writes them in text.

import { readdirSync, readFileSync } from "node:fs";
import { type Static, Type } from "@sinclair/typebox";
import { getTableName } from "drizzle-orm";
import { Closed } from "../../../base/json/shape.ts";
import { packagePath } from "../../../base/package.ts";
import { deployment } from "../../../store/schema/identity.ts";

export const FORMAT = "countersign-backup";
export const FORMAT_VERSION = 1;

/** Every later version starts with these fields too. */
export const Header = Type.Object({
  format: Type.Literal(FORMAT),
  version: Type.Integer(),
  release: Type.String(),
  created_at: Type.String(),
  migrations: Type.Array(Type.String(), { minItems: 1 }),
});
export type Header = Static<typeof Header>;

export const Mark = Type.Union([
  Closed({ table: Type.String(), columns: Type.Array(Type.String()) }),
  Closed({ sequence: Type.String(), last_value: Type.String(), is_called: Type.Boolean() }),
  Closed({ digest: Type.String() }),
]);
export type Mark = Static<typeof Mark>;

export type BackupRow = (string | null)[];

/** Rows, by table. */
export type Counts = Record<string, number>;

/** What is held in memory at once, unless one row is larger. */
export const BATCH_BYTES = 4 * 1024 * 1024;
export const BATCH_ROWS = 2000;

/** For a transaction that lasts as long as the file takes to write or read. */
export const NO_TIMEOUTS = "set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0";

export interface Table {
  name: string;
  columns: { name: string; type: string }[];
}

export interface StoreLayout {
  /** Each comes after those that it refers to. */
  tables: Table[];
  sequences: string[];
}

interface Snapshot {
  tables: Record<
    string,
    {
      name: string;
      columns: Record<string, Table["columns"][number]>;
      foreignKeys: Record<string, { tableTo: string }>;
    }
  >;
  sequences: Record<string, { name: string }>;
}

export function layoutAfter(steps: number): StoreLayout {
  const files = readdirSync(packagePath("migrations/meta")).filter((file) => file.endsWith("_snapshot.json"));
  const snapshot: Snapshot = JSON.parse(
    readFileSync(packagePath(`migrations/meta/${files.sort()[steps - 1]}`), "utf8"),
  );
  const unplaced = new Map(Object.values(snapshot.tables).map((table) => [table.name, table]));
  unplaced.delete(getTableName(deployment));
  const tables: Table[] = [];
  const place = (name: string): void => {
    const table = unplaced.get(name);
    if (!table) return;
    unplaced.delete(name);
    for (const { tableTo } of Object.values(table.foreignKeys)) place(tableTo);
    tables.push({ name, columns: Object.values(table.columns) });
  };
  for (const name of unplaced.keys()) place(name);
  return { tables, sequences: Object.values(snapshot.sequences).map(({ name }) => name) };
}
