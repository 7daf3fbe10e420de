// Finds, lists and revokes standing approvals. Each is a hold whose approvers all voted with `reuse`.

import { type Static, Type } from "@sinclair/typebox";
import { and, desc, eq, gt, isNull, lt, or, type SQL, sql } from "drizzle-orm";
import { Term } from "../base/conditions.ts";
import { notFound } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { Closed, Name, Nullable, Timestamp } from "../base/json/shape.ts";
import { Reason } from "../base/verdict.ts";
import { lockKeys } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import type { Ledger } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import { type Page, PageQuery, pageOf } from "../store/page.ts";
import { holds } from "../store/schema/approvals.ts";
import { anyOf } from "../store/sql.ts";
import type { HoldNotifier } from "./notifier.ts";
import { changeHold, holdColumns, liveVoterKeys, lockHolds, type StoredHold, selectHolds, voterKeys } from "./rows.ts";
import { readsAllHolds } from "./search.ts";
import { afterLosingCover, approvalsOf, isLive, isStanding, statusOf, withoutReuse } from "./state-machine.ts";

export const StandingApproval = Closed({
  id: Type.String({ description: "The hold that was approved." }),
  name: Type.String({ description: "The tool." }),
  principal: Type.String({ description: "The requester." }),
  user_id: Nullable(Type.String()),
  session_id: Type.String(),
  terms: Type.Array(Term, { description: "With the reuse keys that a later call must have too." }),
  reasons: Type.Array(Reason),
  approvers: Type.Array(Type.String()),
  expires_at: Timestamp(),
});
export type StandingApproval = Static<typeof StandingApproval>;

export const StandingQuery = Closed({
  principal: Type.Optional(Name({ description: "The requester." })),
  ...PageQuery.properties,
});
export type StandingQuery = Static<typeof StandingQuery>;

function viewOf({ id, principal, user_id, terms, call, ...hold }: StoredHold, keys: Set<string>): StandingApproval {
  return {
    id,
    name: call.call.name,
    principal,
    user_id,
    session_id: call.session_id as string,
    terms,
    reasons: call.reasons,
    approvers: approvalsOf(hold.votes, keys).map((vote) => vote.principal),
    expires_at: (hold.standing_until as Date).toISOString(),
  };
}

/** Each row has its call, which may be large. */
const PAGE_ROWS = 20;

const mayStand = (tenant: string): SQL | undefined =>
  and(eq(holds.tenant, tenant), gt(holds.standing_until, sql`now()`));

/** Without a lock, since a release reads the one that it relies on again. */
export async function findStanding(db: Db, tenant: string, scopes: string[]): Promise<StoredHold[]> {
  const found = await selectHolds(db, and(mayStand(tenant), anyOf(holds.reuse_scope, scopes)));
  const keys = await liveVoterKeys(db, found);
  return found.filter((hold) => isStanding(hold, keys)).reverse();
}

export async function listStanding(db: Db, reader: Caller, query: StandingQuery): Promise<Page<StandingApproval>> {
  const { principal, limit } = query;
  const matching = and(
    mayStand(reader.tenant),
    readsAllHolds(reader) ? undefined : eq(holds.principal, reader.principal),
    principal ? eq(holds.principal, principal) : undefined,
  );
  const found: StandingApproval[] = [];
  for (let cursor = query.cursor; found.length <= limit; ) {
    const rows = (await db
      .select(holdColumns)
      .from(holds)
      .where(and(matching, cursor ? lt(holds.id, cursor) : undefined))
      .orderBy(desc(holds.id))
      .limit(PAGE_ROWS)) as StoredHold[];
    const keys = await liveVoterKeys(db, rows);
    found.push(...rows.filter((hold) => isStanding(hold, keys)).map((hold) => viewOf(hold, keys)));
    if (rows.length < PAGE_ROWS) break;
    cursor = rows.at(-1)?.id;
  }
  return pageOf(found, limit, (standing) => standing);
}

/** The hold's own call stays approved. Calls that it covered and that have not left need votes again. */
export async function revokeStanding(
  { ledger, notifier }: { ledger: Ledger; notifier: HoldNotifier },
  caller: Caller,
  id: string,
): Promise<StandingApproval> {
  const { tenant, principal, key_id } = caller;
  const involved = and(
    eq(holds.tenant, tenant),
    or(eq(holds.id, id), and(eq(holds.reuse_of, id), isNull(holds.finished_at))),
  );
  const { revoked, changed } = await ledger.transact(async (tx, writes) => {
    await lockHolds(tx, involved);
    const found = await selectHolds(tx, involved);
    const keys = await lockKeys(tx, caller, voterKeys(found));
    const hold = found.find((each) => each.id === id);
    if (!hold || !isStanding(hold, keys)) throw notFound("live standing approval", id);
    await tx
      .update(holds)
      .set(withoutReuse(hold))
      .where(and(eq(holds.tenant, tenant), eq(holds.id, id)));
    const covered = found.filter((each) => each !== hold && isLive(statusOf(each)));
    for (const each of covered) await changeHold(tx, writes, each, afterLosingCover(each, keys));
    const claims = { standing_id: id, principal, key_id };
    writes.entries.push({ id: newId("revoke"), tenant, kind: "revocation", claims });
    return { revoked: viewOf(hold, keys), changed: covered.map((each) => each.id) };
  });
  notifier.announce(tenant, changed);
  return revoked;
}
