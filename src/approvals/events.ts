// The log of changes to holds. It feeds both the event stream and the webhooks.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, gt, max, min } from "drizzle-orm";
import { Closed, OneOf, Timestamp } from "../base/json/shape.ts";
import { Verdict } from "../base/verdict.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { events } from "../store/schema/approvals.ts";
import { STATUSES, type Status } from "./state-machine.ts";

export const ApprovalEvent = Closed({
  type: OneOf(
    [...STATUSES, "voted"].map((change) => `approval.${change}`),
    {
      description:
        "The status entered. `approval.voted` is a vote, the loss of one or a new round that left the status as it was.",
    },
  ),
  timestamp: Timestamp(),
  data: Closed({
    id: Type.String({ description: "The hold." }),
    status: OneOf(STATUSES),
    name: Type.String({ description: "The tool." }),
    verdict: Verdict,
    url: Type.String({ description: "The hold's page in the console." }),
  }),
});
export type ApprovalEvent = Static<typeof ApprovalEvent>;

export type StoredEvent = typeof events.$inferSelect;

type About = Pick<StoredEvent, "tenant" | "principal" | "status" | "tool" | "verdict"> & { id: string };

/** `at` is by the database's clock, as retention is. */
export function eventRow(
  { id, tenant, principal, status, tool, verdict }: About,
  change: Status | "voted",
  at: Date,
): Row {
  const type = `approval.${change}`;
  return row(events, { tenant, principal, type, hold_id: id, status, tool, verdict, created_at: at });
}

/** The hold's page in the console. */
export const holdUrl = (baseUrl: string, id: string): string => `${baseUrl}/console/#/holds/${id}`;

export function eventOf(
  { type, created_at, hold_id, status, tool, verdict }: StoredEvent,
  baseUrl: string,
): ApprovalEvent {
  const url = holdUrl(baseUrl, hold_id);
  const data = { id: hold_id, status: status as Status, name: tool, verdict: verdict as Verdict, url };
  return { type, timestamp: created_at.toISOString(), data };
}

/** Oldest first. Ids commit in order, so nothing can later appear before the last one read. */
export function eventsAfter(db: Db, tenant: string, cursor: number, limit: number): Promise<StoredEvent[]> {
  return db
    .select()
    .from(events)
    .where(and(eq(events.tenant, tenant), gt(events.id, cursor)))
    .orderBy(events.id)
    .limit(limit);
}

/** The ids of the oldest and newest events of any tenant, or zeros. */
export async function eventRange(db: Db): Promise<{ oldest: number; newest: number }> {
  const [range] = await db.select({ oldest: min(events.id), newest: max(events.id) }).from(events);
  return { oldest: range?.oldest ?? 0, newest: range?.newest ?? 0 };
}
