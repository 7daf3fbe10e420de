// Inserts rows of any mix of tables in one prepared statement: atomic, one round trip, one sync.

import { hash } from "node:crypto";
import { getTableColumns, getTableName, is, SQL, sql } from "drizzle-orm";
import { type PgColumn, PgDialect, type PgTable } from "drizzle-orm/pg-core";
import { LRUCache } from "lru-cache";
import type { QueryConfig } from "pg";
import type { Db } from "./database.ts";
import type { Part } from "./schema/parts.ts";

const TEXT_TYPE = 25;
const HEADER_BYTES = 20;
/** Room for an item's length. */
const GAP = "\0\0\0\0";

export function textArray(items: readonly (string | null)[]): Buffer {
  // Encoded in one call, which costs about as much as a call for one short item.
  const text = ["", ...items].join(GAP);
  const size = Buffer.byteLength(text);
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + size);
  bytes.write(text, HEADER_BYTES, size === text.length ? "latin1" : "utf8");
  let at = 0;
  // Dimensions, whether there are nulls, element type, length, first index.
  for (const word of [1, Number(items.includes(null)), TEXT_TYPE, items.length, 1]) at = bytes.writeInt32BE(word, at);
  for (const item of items) {
    const length = item === null ? -1 : size === text.length ? item.length : Buffer.byteLength(item);
    at = bytes.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return bytes;
}

type Values = Record<string, unknown>;

export interface Row {
  table: PgTable;
  values: Values;
  /** Those of a long text, which the row names. Such a row must commit through `Ledger`, which stores them. */
  parts?: Part[];
}

export function row<T extends PgTable>(table: T, values: T["$inferInsert"], parts?: Part[]): Row {
  return { table, values, parts };
}

interface Plan {
  name: string;
  /** `parameter` names the next parameter of the whole statement. */
  insert(parameter: () => string): string;
  /** One for each parameter, which is an array with an item for each row. */
  readers: ((values: Values) => string | null)[];
}

const plans = new WeakMap<PgTable, Plan>();
const statements = new LRUCache<string, { name: string; text: string }>({ max: 500 });

const render = (part: SQL): string => new PgDialect().sqlToQuery(part.inlineParams()).sql;

function driverText(column: PgColumn, value: unknown): string | null {
  if (value === null || value === undefined) return null;
  // Printing a date, and parsing it again, is slow.
  if (value instanceof Date) return String(value.getTime());
  const mapped = column.mapToDriverValue(value);
  return mapped instanceof Uint8Array ? `\\x${Buffer.from(mapped).toString("hex")}` : String(mapped);
}

/** The expression that the database evaluates for an omitted column. */
function sqlDefault(table: PgTable, column: PgColumn): string | undefined {
  if (is(column.default, SQL)) return render(sql`${column.default}`);
  if (!column.generatedIdentity) return undefined;
  return render(sql`nextval(pg_get_serial_sequence(${render(sql`${table}`)}, ${column.name}))`);
}

function planOf(table: PgTable): Plan {
  const known = plans.get(table);
  if (known) return known;
  const readers: Plan["readers"] = [];
  const field = (read: Plan["readers"][number]): string => `f${readers.push(read)}`;
  const columns = Object.entries(getTableColumns(table)).filter(
    ([, column]) => !column.generated && column.generatedIdentity?.type !== "always",
  );
  const expressions = columns.map(([key, column]) => {
    const otherwise = sqlDefault(table, column);
    const fill = (): unknown => (otherwise ? null : (column.defaultFn?.() ?? column.default));
    const text = field((values) => driverText(column, values[key] === undefined ? fill() : values[key]));
    const given =
      column.dataType === "date" ? `to_timestamp(${text}::float8 / 1000)` : `${text}::${column.getSQLType()}`;
    if (!otherwise) return given;
    const mark = field((values) => (values[key] === undefined ? null : ""));
    return `case when ${mark} is null then ${otherwise} else ${given} end`;
  });
  const names = columns.map(([, column]) => render(sql`${sql.identifier(column.name)}`));
  const plan: Plan = {
    name: getTableName(table),
    readers,
    // In a `from` clause, each `unnest` would first be copied to a table of its own.
    insert: (parameter) =>
      `insert into ${render(sql`${table}`)} (${names}) select ${expressions}
       from (select ${readers.map((_, index) => `unnest(${parameter()}) as f${index + 1}`)}) as given`,
  };
  plans.set(table, plan);
  return plan;
}

function statementFor(tables: Plan[]): { name: string; text: string } {
  const key = tables.map(({ name }) => name).join();
  const known = statements.get(key);
  if (known) return known;
  let count = 0;
  const inserts = tables.map((plan) => plan.insert(() => `$${++count}::text[]`));
  const last = inserts.pop();
  const others = inserts.map((insert, index) => `t${index} as (${insert})`);
  const text = `${others.length > 0 ? `with ${others} ` : ""}${last}`;
  const statement = { name: `insert_${hash("sha1", text)}`, text };
  statements.set(key, statement);
  return statement;
}

function insertOf(rows: readonly Row[]): QueryConfig {
  const groups = new Map<Plan, Values[]>();
  for (const { table, values } of rows) {
    const plan = planOf(table);
    if (!groups.get(plan)?.push(values)) groups.set(plan, [values]);
  }
  const sorted = [...groups].sort(([a], [b]) => (a.name < b.name ? -1 : 1));
  const arrays = sorted.flatMap(([{ readers }, group]) => readers.map((read) => textArray(group.map(read))));
  return { ...statementFor(sorted.map(([plan]) => plan)), values: arrays };
}

/** Rows of one table go in in the order given. */
export async function insertRows(db: Db, rows: readonly Row[]): Promise<void> {
  if (rows.length > 0) await db.$client.query(insertOf(rows));
}

/**
 * The last step of a transaction. An event's row takes a lock that all replicas share, and this way no round trip
 * comes between that and the commit, in which a replica could be cut off.
 */
export async function insertAtCommit(tx: Db, rows: readonly Row[]): Promise<void> {
  if (!tx.$client.withCommit) return insertRows(tx, rows);
  if (rows.length > 0) tx.$client.withCommit(insertOf(rows));
}
