// Reads receipts: one, a page, or counts over time.

import { type Static, Type } from "@sinclair/typebox";
import { and, count, desc, eq, gt, gte, lt, lte, type SQL, sql } from "drizzle-orm";
import { invalidRequest } from "../base/errors.ts";
import { firstIdAt } from "../base/ids.ts";
import { instantOf, isInstant } from "../base/json/instant.ts";
import { Closed, Name, Timestamp } from "../base/json/shape.ts";
import type { ProtocolLookup } from "../base/protocol.ts";
import { Verdict } from "../base/verdict.ts";
import type { Db } from "../store/database.ts";
import { boundedPageOf, Order, type Page, PageQuery, readInTurn, SMALL_READ_BYTES } from "../store/page.ts";
import { ledger } from "../store/schema/receipts.ts";
import { anyOf } from "../store/sql.ts";
import { CallOutcome, hasOutcome, OUTCOMES, outcomeColumn } from "./outcome.ts";
import { RECEIPT_PREFIX, type Receipt, type ReceiptRow, receiptOf, searchableName } from "./receipt.ts";
import { entryBytes, entryColumns } from "./rows.ts";

const Filter = Closed({
  verdict: Type.Optional(Verdict),
  outcome: Type.Optional(CallOutcome),
  tool: Type.Optional(Name()),
  principal: Type.Optional(Name()),
  policy: Type.Optional(Name({ description: "A `policy_key`." })),
  session_id: Type.Optional(Name()),
  user_id: Type.Optional(Name({ description: "The end user." })),
  since: Type.Optional(Timestamp({ description: "Inclusive." })),
  until: Type.Optional(Timestamp({ description: "Exclusive." })),
});
type Filter = Static<typeof Filter>;

export const ReceiptQuery = Closed({ ...Filter.properties, order: Type.Optional(Order), ...PageQuery.properties });
export type ReceiptQuery = Static<typeof ReceiptQuery>;

export const CountQuery = Closed({
  ...Filter.properties,
  bucket_seconds: Type.Integer({ minimum: 1, maximum: 366 * 86_400, default: 3600 }),
  bucket_starts: Type.Optional(
    Type.String({
      maxLength: 4000,
      description:
        "Rising times between commas, in place of `bucket_seconds`, for buckets that follow a local calendar. Nothing before the first is counted.",
    }),
  ),
});
export type CountQuery = Static<typeof CountQuery>;

const MAX_BUCKETS = 1000;

export const VerdictCounts = Closed({
  buckets: Type.Array(Closed({ start: Timestamp(), ACT: Type.Integer(), ASK: Type.Integer(), BLOCK: Type.Integer() }), {
    description: `Oldest first, without empty ones; at most the latest ${MAX_BUCKETS}.`,
  }),
  outcomes: Type.Array(Closed({ outcome: CallOutcome, count: Type.Integer() }), {
    description: "Of the receipts in those buckets, without outcomes that none has.",
  }),
});
export type VerdictCounts = Static<typeof VerdictCounts>;

const receiptColumns = { ...entryColumns, outcome: outcomeColumn };

/** Ids start with their kind and their time, so both are a range of every index. */
function matching(tenant: string, filter: Filter): SQL | undefined {
  const { verdict, outcome, tool, principal, policy, session_id, user_id, since, until } = filter;
  return and(
    eq(ledger.tenant, tenant),
    gte(ledger.id, firstIdAt(RECEIPT_PREFIX, since ? instantOf(since) : new Date(0))),
    lt(ledger.id, until ? firstIdAt(RECEIPT_PREFIX, instantOf(until)) : `${RECEIPT_PREFIX}_g`),
    verdict && eq(ledger.verdict, verdict),
    outcome && hasOutcome(outcome),
    tool ? eq(ledger.tool, searchableName(tool)) : undefined,
    principal ? eq(ledger.principal, principal) : undefined,
    policy ? eq(ledger.policy_key, policy) : undefined,
    session_id ? eq(ledger.session_id, session_id) : undefined,
    user_id ? eq(ledger.user_id, user_id) : undefined,
  );
}

export async function receiptRow(db: Db, tenant: string, id: string): Promise<ReceiptRow | undefined> {
  const which = and(eq(ledger.tenant, tenant), eq(ledger.id, id), eq(ledger.kind, "receipt"));
  const [small] = await db
    .select(receiptColumns)
    .from(ledger)
    .where(and(which, lte(entryBytes, SMALL_READ_BYTES)));
  if (small) return small;
  const [large] = await readInTurn(db, tenant, Number.POSITIVE_INFINITY, () =>
    db.select(receiptColumns).from(ledger).where(which),
  );
  return large;
}

export async function listReceipts(
  db: Db,
  tenant: string,
  query: ReceiptQuery,
  protocolOf: ProtocolLookup,
): Promise<Page<Receipt>> {
  const [after, order] = query.order === "oldest" ? [gt, ledger.id] : [lt, desc(ledger.id)];
  const found = await db
    .select({ id: ledger.id, bytes: entryBytes })
    .from(ledger)
    .where(and(matching(tenant, query), query.cursor ? after(ledger.id, query.cursor) : undefined))
    .orderBy(order)
    .limit(query.limit + 1);
  const { items, next_cursor, bytes } = boundedPageOf(found, query.limit);
  const ids = items.map(({ id }) => id);
  const rows = await readInTurn(db, tenant, bytes, () =>
    db
      .select(receiptColumns)
      .from(ledger)
      .where(and(eq(ledger.tenant, tenant), anyOf(ledger.id, ids)))
      .orderBy(order),
  );
  return { items: rows.map((row) => receiptOf(row, protocolOf)), next_cursor };
}

/** In milliseconds. */
function startsIn(text: string): number[] {
  const starts = text.split(",").map((time) => (isInstant(time) ? instantOf(time).getTime() : Number.NaN));
  if (starts.every((start, at) => start > (starts[at - 1] ?? Number.NEGATIVE_INFINITY))) return starts;
  throw invalidRequest([{ pointer: "/bucket_starts", message: "must be times in rising order, between commas" }]);
}

const countOf = (verdict: Verdict): SQL<number> => count(sql`case when ${ledger.verdict} = ${verdict} then 1 end`);

/** @internal */
export const verdictCounts = { ACT: countOf("ACT"), ASK: countOf("ASK"), BLOCK: countOf("BLOCK") };

export async function countVerdicts(db: Db, tenant: string, query: CountQuery): Promise<VerdictCounts> {
  const starts = query.bucket_starts === undefined ? undefined : startsIn(query.bucket_starts);
  const firstIds = starts?.map((start) => firstIdAt(RECEIPT_PREFIX, new Date(start)));
  const bucket = firstIds
    ? sql`width_bucket(${ledger.id}, ${`{${firstIds}}`}::text[]) - 1`
    : sql`floor(date_part('epoch', ${ledger.created_at}) / ${query.bucket_seconds})`;
  const rows = await db
    .select({ at: bucket.mapWith(Number), outcome: outcomeColumn, ...verdictCounts })
    .from(ledger)
    .where(and(matching(tenant, query), firstIds?.[0] ? gte(ledger.id, firstIds[0]) : undefined))
    .groupBy(sql`1, 2`)
    .orderBy(sql`1 desc`)
    .limit(MAX_BUCKETS * OUTCOMES.length);

  const buckets = new Map<number, VerdictCounts["buckets"][number]>();
  const outcomes = new Map<CallOutcome, number>();
  for (const { at, outcome, ACT, ASK, BLOCK } of rows) {
    if (buckets.size === MAX_BUCKETS && !buckets.has(at)) break;
    const start = new Date(starts?.[at] ?? at * query.bucket_seconds * 1000).toISOString();
    const sum = buckets.get(at) ?? { ACT: 0, ASK: 0, BLOCK: 0 };
    buckets.set(at, { start, ACT: sum.ACT + ACT, ASK: sum.ASK + ASK, BLOCK: sum.BLOCK + BLOCK });
    outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + ACT + ASK + BLOCK);
  }
  return {
    buckets: [...buckets.values()].reverse(),
    outcomes: OUTCOMES.flatMap((outcome) =>
      outcomes.has(outcome) ? { outcome, count: outcomes.get(outcome) ?? 0 } : [],
    ),
  };
}
