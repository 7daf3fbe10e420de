// Every turn of a conversation repeats the turns before it. So a long text is cut into parts at fixed places, and its
// row keeps only the rest and the id of the last part. Texts that begin alike then share their parts.

import { setTimeout as delay } from "node:timers/promises";
import { type Column, type SQL, sql } from "drizzle-orm";
import { digestOf } from "../base/json/canonical.ts";
import type { Database, Db } from "./database.ts";
import { sqlState } from "./failure.ts";
import { type Row, textArray } from "./insert.ts";
import { type Part, parts } from "./schema/parts.ts";

const PART_CHARACTERS = 4096;
/** Later parts are longer, so that the longest text has some hundreds. */
const GROWTH = 128;
/** Writers share it. The sweep takes it alone, so that it erases no part that a writer has just found. */
const LOCK = "(1, 2)";
const LOCK_WAIT_MS = 100;
const LOCK_NOT_AVAILABLE = "55P03";

export interface SplitText {
  parts: Part[];
  /** The id of the last part. */
  part: string | null;
  rest: string;
}

export function splitText(tenant: string, text: string): SplitText {
  if (text.length < 2 * PART_CHARACTERS) return { parts: [], part: null, rest: text };
  const cut: Part[] = [];
  let previous: string | null = null;
  for (let start = 0; ; ) {
    let end = start + Math.max(PART_CHARACTERS, Math.floor(start / GROWTH));
    // UTF-8 cannot carry half a surrogate pair.
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    if (end > text.length) return { parts: cut, part: previous, rest: text.slice(start) };
    const piece = text.slice(start, end);
    const id = digestOf(`${previous ?? digestOf(tenant)}${piece}`);
    cut.push({ id, previous, text: piece, characters: end });
    [previous, start] = [id, end];
  }
}

/** Stores those that are new. Call it in the transaction that stores the rows. */
export async function storeParts({ $client: tx }: Db, users: readonly Row[]): Promise<void> {
  const missing = new Map(users.flatMap((user) => user.parts ?? []).map((part) => [part.id, part]));
  if (missing.size === 0) return;
  await tx.query(`select pg_advisory_xact_lock_shared${LOCK}`);
  const known = await tx.query("select id from parts where id = any($1::text[])", [textArray([...missing.keys()])]);
  for (const { id } of known.rows) missing.delete(id);
  if (missing.size === 0) return;
  // In one order, so that two replicas never wait for each other.
  const rows = [...missing.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  await tx.query(
    `insert into parts (id, previous, text, characters)
     select unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[])::bigint on conflict do nothing`,
    (["id", "previous", "text", "characters"] as const).map((column) =>
      textArray(rows.map((row) => row[column]?.toString() ?? null)),
    ),
  );
}

/** Drizzle leaves out a selected column's table, and a subquery would then find its own column of that name. */
const qualified = ({ table, name }: Column): SQL => sql`${table}.${sql.identifier(name)}`;

/** The text that was split into these two columns. */
export function wholeText<Text extends string | null>(part: Column, rest: Column): SQL<Text> {
  return sql`case when ${qualified(part)} is null then ${qualified(rest)} else (
    with recursive path as (
      select previous, text, characters from parts where parts.id = ${qualified(part)}
      union all select parts.previous, parts.text, parts.characters from path join parts on parts.id = path.previous)
    select string_agg(text, '' order by characters) from path) || ${qualified(rest)} end`;
}

export const charactersIn = (part: Column): SQL<number> =>
  sql`coalesce((select characters::int from parts where parts.id = ${qualified(part)}), 0)`;

/** Erases released parts that no row and no later part needs. `users` are all the columns that name a part. */
export async function sweepParts(database: Database, users: Column[]): Promise<boolean> {
  const unused = [parts.previous, ...users].map(
    ({ table, name }) => sql`not exists (select from ${table} as used where used.${sql.identifier(name)} = parts.id)`,
  );
  // Each step frees the parts before those that it erases.
  for (let step = 0; step < 1000; step++) {
    const { rowCount } = await database.db.execute(sql`select from released_parts limit 1`);
    if (rowCount === 0) return false;
    try {
      // One message, and a short wait for the lock, since every writer of parts waits behind it.
      await database.db.execute(sql`
        set local lock_timeout = ${sql.raw(String(LOCK_WAIT_MS))};
        select pg_advisory_xact_lock${sql.raw(LOCK)};
        with taken as (delete from released_parts where ctid = any(array(select ctid from released_parts limit 500)) returning id),
        erased as (delete from parts where id = any(array(select id from taken)) and ${sql.join(unused, sql` and `)} returning previous)
        insert into released_parts select distinct previous from erased where previous is not null`);
    } catch (error) {
      if (sqlState(error) !== LOCK_NOT_AVAILABLE) throw error;
      // Lets the writers that queued behind it through.
      await delay(10 * LOCK_WAIT_MS);
      break;
    }
  }
  return true;
}
