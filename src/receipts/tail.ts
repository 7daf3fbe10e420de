// Reads a tenant's ledger in one order that never changes, so that an entry's id is a cursor.
//
// Ids and times will not do, since replicas commit out of order. Each chain does commit in order, so readers number
// the new run of each chain as they find it. Writers do nothing for this.

import { type Static, Type } from "@sinclair/typebox";
import { and, desc, eq, gte, type SQL, sql } from "drizzle-orm";
import { decodeJwt } from "jose";
import { notFound } from "../base/errors.ts";
import { AnyObject, Closed, Name, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Db } from "../store/database.ts";
import { isRepeatedKey } from "../store/failure.ts";
import { boundedPageOf, PageQuery } from "../store/page.ts";
import { ledger } from "../store/schema/receipts.ts";
import { ledgerRuns } from "../store/schema/tail.ts";
import { anyOf } from "../store/sql.ts";
import { ENTRY_KINDS, type EntryKind } from "./chain.ts";

export const TailQuery = Closed({
  after: Type.Optional(Name({ description: "An entry's `cursor`, or `end`. Default: from the first entry." })),
  limit: PageQuery.properties.limit,
});
export type TailQuery = Static<typeof TailQuery>;

export const TailEntry = Closed({
  cursor: Type.String({ description: "The entry's id." }),
  kind: OneOf(ENTRY_KINDS),
  created_at: Timestamp(),
  claims: AnyObject({ description: "The payload of `jws`." }),
  tool: Nullable(Type.String()),
  session_id: Nullable(Type.String()),
  user_id: Nullable(Type.String()),
  details: Nullable(AnyObject(), { description: "A receipt's have the call and the reasons, until they are erased." }),
  jws: Type.String(),
});
export type TailEntry = Static<typeof TailEntry>;

export const TailPage = Closed({
  items: Type.Array(TailEntry, { description: "Empty when there is nothing new." }),
  cursor: Nullable(Type.String(), { description: "The next `after`. Null while the ledger is empty." }),
});
export type TailPage = Static<typeof TailPage>;

/** Readers that overlap take the same next number, so all but one fail whole, and try again. */
async function numberNewRuns(db: Db, tenant: string): Promise<void> {
  const numbering = sql`
    with recursive heads as (
      (select chain, seq from ledger where tenant = ${tenant} order by chain desc, seq desc limit 1)
      union all
      select older.* from heads, lateral (
        select chain, seq from ledger where tenant = ${tenant} and chain < heads.chain
        order by chain desc, seq desc limit 1) older)
    insert into ledger_runs (tenant, number, chain, first_seq, last_seq)
    select ${tenant},
      (select coalesce(max(number), 0) from ledger_runs where tenant = ${tenant}) + row_number() over (order by chain),
      chain, numbered + 1, seq
    from heads, lateral (
      select coalesce(max(last_seq), 0) as numbered from ledger_runs where tenant = ${tenant} and chain = heads.chain) mark
    where seq > numbered`;
  for (;;) {
    try {
      return void (await db.execute(numbering));
    } catch (error) {
      if (!isRepeatedKey(error)) throw error;
    }
  }
}

/** The run and the entry after which a reader goes on. */
interface Start {
  number: number;
  seq: number;
}

/** Whether an entry is in the row `run` of `ledger_runs`, and after the start. */
const isUnreadInRun = (tenant: string, { number, seq }: Start): SQL =>
  sql`tenant = ${tenant} and chain = run.chain and seq <= run.last_seq
    and seq >= case when run.number = ${number} then ${seq + 1} else run.first_seq end`;

/** With no cursor, a reader starts before the first entry. */
async function startOf(db: Db, tenant: string, id: string | undefined): Promise<Start> {
  if (!id) {
    await numberNewRuns(db, tenant);
    return { number: 0, seq: 0 };
  }
  const { chain, seq } = ledger;
  const [entry] = await db
    .select({ chain, seq })
    .from(ledger)
    .where(and(eq(ledger.tenant, tenant), eq(ledger.id, id)));
  if (!entry) throw notFound("ledger entry", id);
  await numberNewRuns(db, tenant);
  const [run] = await db
    .select({ number: ledgerRuns.number })
    .from(ledgerRuns)
    .where(and(eq(ledgerRuns.tenant, tenant), eq(ledgerRuns.chain, entry.chain), gte(ledgerRuns.last_seq, entry.seq)))
    .orderBy(ledgerRuns.last_seq)
    .limit(1);
  return { number: run?.number as number, seq: entry.seq };
}

/** The cursor after which only new entries come. */
export async function endOfLedger(db: Db, tenant: string): Promise<string | null> {
  await numberNewRuns(db, tenant);
  const [last] = await db
    .select({ id: ledger.id })
    .from(ledgerRuns)
    .innerJoin(
      ledger,
      and(eq(ledger.tenant, tenant), eq(ledger.chain, ledgerRuns.chain), eq(ledger.seq, ledgerRuns.last_seq)),
    )
    .where(eq(ledgerRuns.tenant, tenant))
    .orderBy(desc(ledgerRuns.number))
    .limit(1);
  return last?.id ?? null;
}

/** Stops at `most`. An empty `after` counts from the first entry. */
export async function countReceiptsAfter(db: Db, tenant: string, after: string, most: number): Promise<number> {
  const start = await startOf(db, tenant, after);
  const { rows } = await db.execute<{ count: string }>(sql`
    select count(*) from (
      select from ledger_runs run, lateral (
        select from ledger where ${isUnreadInRun(tenant, start)} and kind = 'receipt' limit ${most}) entry
      where run.tenant = ${tenant} and run.number >= ${start.number}
      limit ${most}) counted`);
  return Number(rows[0]?.count);
}

async function entriesOf(db: Db, tenant: string, ids: string[]): Promise<TailEntry[]> {
  if (ids.length === 0) return [];
  const { id, kind, created_at, tool, session_id, user_id, details, jws } = ledger;
  const rows = await db
    .select({ id, kind, created_at, tool, session_id, user_id, details, jws })
    .from(ledger)
    .where(and(eq(ledger.tenant, tenant), anyOf(id, ids)))
    .orderBy(sql`array_position(${sql.param(ids)}::text[], ${id})`);
  return rows.map(({ id: cursor, ...row }) => ({
    cursor,
    ...row,
    kind: row.kind as EntryKind,
    created_at: row.created_at.toISOString(),
    details: row.details as JsonObject | null,
    claims: decodeJwt<JsonObject>(row.jws),
  }));
}

export async function readTail(db: Db, tenant: string, { after, limit }: TailQuery): Promise<TailPage> {
  if (after === "end") return { items: [], cursor: await endOfLedger(db, tenant) };
  const start = await startOf(db, tenant, after);
  const { rows } = await db.execute<{ id: string; bytes: number }>(sql`
    select entry.id, entry.bytes
    from (select * from ledger_runs where tenant = ${tenant} and number >= ${start.number} order by number limit ${limit + 1}) run,
    lateral (
      select id, seq, coalesce(octet_length(details), 0) as bytes from ledger
      where ${isUnreadInRun(tenant, start)} order by seq limit ${limit}) entry
    order by run.number, entry.seq limit ${limit}`);
  const ids = boundedPageOf(rows, limit).items.map(({ id }) => id);
  return { items: await entriesOf(db, tenant, ids), cursor: ids.at(-1) ?? after ?? null };
}
