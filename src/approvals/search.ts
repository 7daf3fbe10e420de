// Finds the holds that a reader asks for, without reading their calls.

import { type Static, Type } from "@sinclair/typebox";
import { and, arrayOverlaps, desc, eq, gt, inArray, lt, not, or, type SQL, sql } from "drizzle-orm";
import { Closed, Name } from "../base/json/shape.ts";
import { type Caller, hasRole, samePerson } from "../identity/caller.ts";
import { searchableName } from "../receipts/receipt.ts";
import type { Db } from "../store/database.ts";
import { Order, PageQuery } from "../store/page.ts";
import { holds } from "../store/schema/approvals.ts";
import { type BareHold, holdColumns, isLapsed, liveVoterKeys } from "./rows.ts";
import { approvalsOf, isLive, type Status } from "./state-machine.ts";
import { shortfall, sumOf, type Voter } from "./terms.ts";
import { HoldStatus } from "./view.ts";

export const HoldQuery = Closed({
  status: Type.Optional(HoldStatus),
  tool: Type.Optional(Name()),
  principal: Type.Optional(Name({ description: "The requester." })),
  choice_id: Type.Optional(Name({ description: "The calls that the model made together." })),
  needs_votes: Type.Optional(
    Type.Boolean({ description: "Pending holds, and approved ones that have lost a vote to a revoked key." }),
  ),
  mine: Type.Optional(
    Type.Boolean({ description: "Those of `needs_votes` that lack a vote which the reader can give." }),
  ),
  order: Type.Optional(Order),
  ...PageQuery.properties,
});
export type HoldQuery = Static<typeof HoldQuery>;

export const ProgressQuery = Type.Omit(HoldQuery, ["choice_id"]);
export type ProgressQuery = Static<typeof ProgressQuery>;

export const HoldCountQuery = Type.Omit(ProgressQuery, ["order", "limit", "cursor"]);
export type HoldCountQuery = Static<typeof HoldCountQuery>;

const MAX_COUNTED = 1000;

export const HoldCount = Closed({
  count: Type.Integer({ maximum: MAX_COUNTED }),
  exact: Type.Boolean({ description: "False if there are more." }),
});
export type HoldCount = Static<typeof HoldCount>;

type Found = BareHold & { bytes: number };

const { call, ...bare } = holdColumns;
const columns = { ...bare, bytes: sql<number>`octet_length(${call})` };

export const readsAllHolds = (caller: Caller): boolean => hasRole(caller, "approver", "auditor");

function inStatus(status: Status): SQL | undefined {
  if (isLive(status)) return and(eq(holds.status, status), not(isLapsed));
  if (status !== "expired") return eq(holds.status, status);
  return or(eq(holds.status, status), and(inArray(holds.status, ["pending", "approved"]), isLapsed));
}

/** With a `voter`, whether one of the votes that it lacks could be theirs. */
function lacksVote(hold: BareHold, keys: ReadonlySet<string>, voter?: Caller): boolean {
  if (hold.reuse_of) return false;
  const approvals = approvalsOf(hold.votes, keys);
  const missing = (voters: Voter[]): number => sumOf(shortfall(hold, voters));
  if (!voter) return missing(approvals) > 0;
  const hasVoted = approvals.some(({ principal }) => samePerson(principal, voter.principal));
  return !hasVoted && missing([...approvals, voter]) < missing(approvals);
}

/** More than `limit` if there are, and their voters' unrevoked keys. `choice_id` narrows them only to its request. */
export async function findHolds(
  db: Db,
  reader: Caller,
  query: HoldQuery,
): Promise<{ found: Found[]; keys: Set<string> }> {
  const { status, tool, principal, choice_id, mine, limit } = query;
  const needsVotes = mine || query.needs_votes;
  const [after, order] = query.order === "oldest" ? [gt, holds.id] : [lt, desc(holds.id)];
  const found: Found[] = [];
  const keys = new Set<string>();
  if (mine && !hasRole(reader, "approver")) return { found, keys };
  const matching = and(
    eq(holds.tenant, reader.tenant),
    readsAllHolds(reader) ? undefined : eq(holds.principal, reader.principal),
    status && inStatus(status),
    tool ? eq(holds.tool, searchableName(tool)) : undefined,
    principal ? eq(holds.principal, principal) : undefined,
    choice_id ? eq(holds.case_id, choice_id.replace(/_\d+$/, "")) : undefined,
    needsVotes ? and(inArray(holds.status, ["pending", "approved"]), not(isLapsed)) : undefined,
    mine ? arrayOverlaps(holds.voter_groups, ["", ...reader.groups]) : undefined,
  );
  for (let cursor = query.cursor; found.length <= limit; ) {
    const rows = (await db
      .select(columns)
      .from(holds)
      .where(and(matching, cursor ? after(holds.id, cursor) : undefined))
      .orderBy(order)
      .limit(limit + 1)) as Found[];
    for (const key of await liveVoterKeys(db, rows)) keys.add(key);
    found.push(...rows.filter((hold) => !needsVotes || lacksVote(hold, keys, mine ? reader : undefined)));
    if (rows.length <= limit) break;
    cursor = rows.at(-1)?.id;
  }
  return { found, keys };
}

export async function countHolds(db: Db, reader: Caller, query: HoldCountQuery): Promise<HoldCount> {
  const { found } = await findHolds(db, reader, { ...query, limit: MAX_COUNTED });
  return { count: Math.min(found.length, MAX_COUNTED), exact: found.length <= MAX_COUNTED };
}
