// Reads receipts: one, a page, or counts over time.

import { type Static, Type } from "@sinclair/typebox";
import { and, count, desc, eq, gte, lt, type SQL, sql } from "drizzle-orm";
import { firstIdAt } from "../base/ids.ts";
import { instantOf } from "../base/json/instant.ts";
import { Closed, Name, Timestamp } from "../base/json/shape.ts";
import type { ProtocolLookup } from "../base/protocol.ts";
import { Verdict } from "../base/verdict.ts";
import type { Db } from "../store/database.ts";
import { boundedPageOf, type Page, PageQuery } from "../store/page.ts";
import { ledger } from "../store/schema/receipts.ts";
import { anyOf } from "../store/sql.ts";
import { RECEIPT_PREFIX, type Receipt, receiptOf, searchableName } from "./receipt.ts";
import { type EntryRow, entryBytes, entryColumns } from "./rows.ts";

const Filter = Closed({
  verdict: Type.Optional(Verdict),
  tool: Type.Optional(Name()),
  principal: Type.Optional(Name()),
  policy: Type.Optional(Name({ description: "A `policy_key`." })),
  session_id: Type.Optional(Name()),
  user_id: Type.Optional(Name({ description: "The end user." })),
  since: Type.Optional(Timestamp({ description: "Inclusive." })),
  until: Type.Optional(Timestamp({ description: "Exclusive." })),
});
type Filter = Static<typeof Filter>;

export const ReceiptQuery = Closed({ ...Filter.properties, ...PageQuery.properties });
export type ReceiptQuery = Static<typeof ReceiptQuery>;

export const CountQuery = Closed({
  ...Filter.properties,
  bucket_seconds: Type.Integer({ minimum: 1, maximum: 366 * 86_400, default: 3600 }),
});
export type CountQuery = Static<typeof CountQuery>;

const MAX_BUCKETS = 1000;

export const VerdictCounts = Closed({
  buckets: Type.Array(Closed({ start: Timestamp(), ACT: Type.Integer(), ASK: Type.Integer(), BLOCK: Type.Integer() }), {
    description: `Oldest first, without empty ones; at most the latest ${MAX_BUCKETS}.`,
  }),
});
export type VerdictCounts = Static<typeof VerdictCounts>;

/** Ids start with their kind and their time, so both are a range of every index. */
function matching(tenant: string, filter: Filter): SQL | undefined {
  const { verdict, tool, principal, policy, session_id, user_id, since, until } = filter;
  return and(
    eq(ledger.tenant, tenant),
    gte(ledger.id, firstIdAt(RECEIPT_PREFIX, since ? instantOf(since) : new Date(0))),
    lt(ledger.id, until ? firstIdAt(RECEIPT_PREFIX, instantOf(until)) : `${RECEIPT_PREFIX}_g`),
    verdict && eq(ledger.verdict, verdict),
    tool ? eq(ledger.tool, searchableName(tool)) : undefined,
    principal ? eq(ledger.principal, principal) : undefined,
    policy ? eq(ledger.policy_key, policy) : undefined,
    session_id ? eq(ledger.session_id, session_id) : undefined,
    user_id ? eq(ledger.user_id, user_id) : undefined,
  );
}

export async function receiptRow(db: Db, tenant: string, id: string): Promise<EntryRow | undefined> {
  const [found] = await db
    .select(entryColumns)
    .from(ledger)
    .where(and(eq(ledger.tenant, tenant), eq(ledger.id, id), eq(ledger.kind, "receipt")));
  return found;
}

export async function listReceipts(
  db: Db,
  tenant: string,
  query: ReceiptQuery,
  protocolOf: ProtocolLookup,
): Promise<Page<Receipt>> {
  const found = await db
    .select({ id: ledger.id, bytes: entryBytes })
    .from(ledger)
    .where(and(matching(tenant, query), query.cursor ? lt(ledger.id, query.cursor) : undefined))
    .orderBy(desc(ledger.id))
    .limit(query.limit + 1);
  const { items, next_cursor } = boundedPageOf(found, query.limit);
  const ids = items.map(({ id }) => id);
  const rows = await db
    .select(entryColumns)
    .from(ledger)
    .where(and(eq(ledger.tenant, tenant), anyOf(ledger.id, ids)))
    .orderBy(desc(ledger.id));
  return { items: rows.map((row) => receiptOf(row, protocolOf)), next_cursor };
}

export async function countVerdicts(db: Db, tenant: string, query: CountQuery): Promise<VerdictCounts> {
  const of = (verdict: Verdict): SQL<number> => count(sql`case when ${ledger.verdict} = ${verdict} then 1 end`);
  const bucket = sql`floor(date_part('epoch', ${ledger.created_at}) / ${query.bucket_seconds})`.mapWith(Number);
  const rows = await db
    .select({ bucket, ACT: of("ACT"), ASK: of("ASK"), BLOCK: of("BLOCK") })
    .from(ledger)
    .where(matching(tenant, query))
    .groupBy(sql`1`)
    .orderBy(sql`1 desc`)
    .limit(MAX_BUCKETS);
  const startOf = (index: number): string => new Date(index * query.bucket_seconds * 1000).toISOString();
  return { buckets: rows.reverse().map(({ bucket, ...counts }) => ({ start: startOf(bucket), ...counts })) };
}
