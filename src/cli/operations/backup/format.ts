// A backup is gzip over lines of JSON: a header, each table and its rows, the sequences, and a digest of all those.
// A row is an array of its values as PostgreSQL writes them in text.

import { type Static, Type } from "@sinclair/typebox";
import { Closed } from "../../../base/json/shape.ts";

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
export const UNHURRIED = "set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0";
