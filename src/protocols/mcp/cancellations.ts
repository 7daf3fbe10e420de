// Cancellations that reached another replica than their request did. Redis may be absent or lose one, so each is stored,
// and the release of a held call looks for it.

import { and, eq, gt, notExists, sql } from "drizzle-orm";
import { digestOf } from "../../base/json/canonical.ts";
import { secondsAfter } from "../../store/clock.ts";
import type { Db } from "../../store/database.ts";
import { mcpCancellations, mcpSessions } from "../../store/schema/mcp.ts";
import type { RequestId } from "./messages.ts";

/** A cancellation can overtake its request. An older one was for an earlier request with the same id. */
const OVERTAKES_SECONDS = 60;

const keyOf = (session: string, request: RequestId): string => digestOf(JSON.stringify([session, request]));

export async function storeCancellation(db: Db, session: string, request: RequestId): Promise<void> {
  const now = { cancelled_at: sql`now()` };
  await db
    .insert(mcpCancellations)
    .values({ key: keyOf(session, request), ...now })
    .onConflictDoUpdate({ target: mcpCancellations.key, set: now });
}

/** To end a session cancels all its requests. */
export async function isCancelled(db: Db, session: string, request: RequestId, arrivedAt: Date): Promise<boolean> {
  const since = secondsAfter(arrivedAt, -OVERTAKES_SECONDS);
  const cancellations = db
    .select({ key: mcpCancellations.key })
    .from(mcpCancellations)
    .where(and(eq(mcpCancellations.key, keyOf(session, request)), gt(mcpCancellations.cancelled_at, since)));
  const wanted = await db
    .select({ id: mcpSessions.id })
    .from(mcpSessions)
    .where(and(eq(mcpSessions.id, session), notExists(cancellations)));
  return wanted.length === 0;
}
