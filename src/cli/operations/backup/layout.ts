// The tables and sequences of a store after some number of migrations, from the snapshots that come with them.

import { readdirSync, readFileSync } from "node:fs";
import { getTableName } from "drizzle-orm";
import { packagePath } from "../../../base/paths.ts";
import { deployment } from "../../../store/schema/deployment.ts";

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
