// A tenant's budget counters, as the API shows them.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, gt, isNotNull, sql } from "drizzle-orm";
import { BudgetUsage } from "../../base/conditions.ts";
import { decimalOf, unitsOf } from "../../base/decimal.ts";
import { Closed, Timestamp } from "../../base/json/shape.ts";
import type { Db } from "../../store/database.ts";
import { type Page, PageQuery, pageOf } from "../../store/page.ts";
import { budgetCounters as counters } from "../../store/schema/budgets.ts";
import { Counter, type CounterState } from "./counter.ts";

const { name, key, limit, window_seconds } = BudgetUsage.properties;

export const Budget = Closed(
  {
    id: Type.String(),
    name,
    key,
    used: Type.String({ description: "The sum of its charges within the window, as an exact decimal." }),
    remaining: Type.String({ description: "Never below 0, though approved calls may pass the limit." }),
    limit,
    window_seconds,
    expires_at: Timestamp({ description: "When it will be empty, if nothing more is charged." }),
  },
  { description: "The limit and window are those of its latest charge." },
);
export type Budget = Static<typeof Budget>;

export const BudgetQuery = Closed({ name: Type.Optional(name), key: Type.Optional(key), ...PageQuery.properties });

export async function listBudgets(db: Db, tenant: string, query: Static<typeof BudgetQuery>): Promise<Page<Budget>> {
  const which = and(
    eq(counters.tenant, tenant),
    isNotNull(counters.state),
    gt(counters.expires_at, sql`now()`),
    query.name === undefined ? undefined : eq(counters.name, query.name),
    query.key === undefined ? undefined : eq(counters.key, query.key),
    query.cursor === undefined ? undefined : gt(counters.id, query.cursor),
  );
  const { id, name, key, state, expires_at } = counters;
  const rows = await db
    .select({ id, name, key, state, expires_at, now: sql`now()`.mapWith(expires_at) })
    .from(counters)
    .where(which)
    .orderBy(id)
    .limit(query.limit + 1);
  return pageOf(rows, query.limit, ({ state, now, expires_at, ...named }) => {
    const { limit, window_seconds } = state as CounterState;
    const used = new Counter(state as CounterState, now.getTime()).used(window_seconds);
    const left = unitsOf(limit) - used;
    const amounts = { used: decimalOf(used), remaining: decimalOf(left > 0n ? left : 0n), limit };
    return { ...named, ...amounts, window_seconds, expires_at: expires_at.toISOString() };
  });
}
