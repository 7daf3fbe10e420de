// Erases what governed requests left behind, once its time is up. Signed entries and live holds stay.

import { lt, sql } from "drizzle-orm";
import type { Retention } from "../base/settings/limits.ts";
import { sweepErasedUsers } from "../identity/erased-users.ts";
import { eraseHolds } from "../receipts/outcome.ts";
import type { Database } from "../store/database.ts";
import { sweepParts } from "../store/parts.ts";
import { cases, events } from "../store/schema/approvals.ts";
import { budgetCounters } from "../store/schema/budgets.ts";
import { claims, storedReplies } from "../store/schema/idempotency.ts";
import { seenTools, unjudgedRequests } from "../store/schema/inventory.ts";
import { mcpCalls, mcpCancellations, mcpRepeats, mcpSessions } from "../store/schema/mcp.ts";
import { ledger } from "../store/schema/receipts.ts";
import { daysAgo, sweep } from "../store/sweep.ts";
import { sweepWithheld } from "./continuation.ts";

/** Answers whether more may remain. */
export async function applyRetention(
  database: Database,
  { receipt_days, hold_days, event_days }: Retention,
): Promise<boolean> {
  const { db } = database;
  const oldDetails = sql`details is not null and created_at < ${daysAgo(receipt_days)} and not exists (
    select from holds where holds.tenant = ledger.tenant and holds.id = ledger.id and finished_at is null)`;
  // From the oldest end only, and never the newest: the two ends tell a reader whether it can still resume.
  const oldEvents = sql`id < coalesce(
    (select id from events where created_at >= ${daysAgo(event_days)} order by id limit 1), (select max(id) from events))`;
  const oldNewestEvent = sql`id = (select max(id) from events) and created_at < ${daysAgo(event_days)} and tool <> ''`;
  // The name of a tool that was not asked for is the model's own text, and may quote anything.
  const tool = sql`case when strpos(details, '"code":"selection_violated"') = 0 then tool end`;
  // A named session's calls go together, so that rules never read its end as if that were all.
  const oldCalls = sql`expires_at < now() and not (named and exists (
    select from mcp_calls later where later.named and later.session = mcp_calls.session and later.expires_at >= now()))`;
  const more = [
    await sweep(
      db,
      ledger,
      oldDetails,
      sql`details = null, input = null, input_part = null, session_id = null, user_id = null, tool = ${tool}`,
      ledger.input_part,
    ),
    await eraseHolds(db, daysAgo(hold_days)),
    await sweep(db, cases, lt(cases.ends_at, daysAgo(0)), undefined, cases.body_part),
    await sweepParts(database, [ledger.input_part, cases.body_part]),
    await sweep(db, budgetCounters, lt(budgetCounters.expires_at, daysAgo(0))),
    await sweep(db, events, oldEvents),
    await sweep(db, events, oldNewestEvent, sql`tool = ''`),
    await sweep(db, storedReplies, lt(storedReplies.expires_at, daysAgo(0))),
    await sweep(db, claims, lt(claims.lease_until, daysAgo(1))),
    await sweepWithheld(db),
    await sweep(db, seenTools, lt(seenTools.seen_at, daysAgo(receipt_days))),
    await sweep(db, unjudgedRequests, lt(unjudgedRequests.seen_at, daysAgo(receipt_days))),
    await sweep(db, mcpCalls, oldCalls),
    await sweep(db, mcpCancellations, lt(mcpCancellations.cancelled_at, daysAgo(1))),
    await sweep(db, mcpRepeats, lt(mcpRepeats.expires_at, daysAgo(0))),
    await sweep(db, mcpSessions, lt(mcpSessions.expires_at, daysAgo(0))),
    await sweepErasedUsers(db),
  ];
  return more.includes(true);
}
