// Finds the holds that a reader asks for, without reading their calls.

import { type Static, Type } from "@sinclair/typebox";
import { and, arrayOverlaps, desc, eq, inArray, lt, not, or, type SQL, sql } from "drizzle-orm";
import { Closed, Name } from "../base/json/shape.ts";
import { liveKeys } from "../identity/authenticator.ts";
import { type Caller, hasRole, samePerson } from "../identity/caller.ts";
import { searchableName } from "../receipts/receipt.ts";
import type { Db } from "../store/database.ts";
import { PageQuery } from "../store/page.ts";
import { holds } from "../store/schema/approvals.ts";
import { type BareHold, holdColumns, isLapsed } from "./rows.ts";
import { isLive, type Status } from "./state-machine.ts";
import { ineligibility } from "./terms.ts";
import { HoldStatus } from "./view.ts";

export const HoldQuery = Closed({
  status: Type.Optional(HoldStatus),
  tool: Type.Optional(Name()),
  principal: Type.Optional(Name({ description: "The requester." })),
  choice_id: Type.Optional(Name({ description: "The calls that the model made together." })),
  mine: Type.Optional(Type.Boolean({ description: "Pending holds on which the reader can vote, and has not." })),
  ...PageQuery.properties,
});
export type HoldQuery = Static<typeof HoldQuery>;

export const ProgressQuery = Type.Omit(HoldQuery, ["choice_id"]);
export type ProgressQuery = Static<typeof ProgressQuery>;

type Found = BareHold & { bytes: number };

const { call, ...bare } = holdColumns;
const columns = { ...bare, bytes: sql<number>`octet_length(${call})` };

export const readsAllHolds = (caller: Caller): boolean => hasRole(caller, "approver", "auditor");

function inStatus(status: Status): SQL | undefined {
  if (isLive(status)) return and(eq(holds.status, status), not(isLapsed));
  if (status !== "expired") return eq(holds.status, status);
  return or(eq(holds.status, status), and(inArray(holds.status, ["pending", "approved"]), isLapsed));
}

export function liveVoterKeys(db: Db, read: BareHold[]): Promise<Set<string>> {
  const ids = read.flatMap(({ votes }) => votes.map(({ key_id }) => key_id));
  return liveKeys(db, ids);
}

const awaitsVoteOf = (voter: Caller, hold: BareHold, keys: ReadonlySet<string>): boolean =>
  ineligibility(hold, voter) === undefined &&
  !hold.votes.some(({ principal, key_id }) => samePerson(principal, voter.principal) && keys.has(key_id));

/** More than `limit` if there are, and their voters' unrevoked keys. `choice_id` narrows them only to its request. */
export async function findHolds(
  db: Db,
  reader: Caller,
  query: HoldQuery,
): Promise<{ found: Found[]; keys: Set<string> }> {
  const { status, tool, principal, choice_id, mine, limit } = query;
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
    mine ? and(inStatus("pending"), arrayOverlaps(holds.voter_groups, ["", ...reader.groups])) : undefined,
  );
  for (let cursor = query.cursor; found.length <= limit; ) {
    const rows = (await db
      .select(columns)
      .from(holds)
      .where(and(matching, cursor ? lt(holds.id, cursor) : undefined))
      .orderBy(desc(holds.id))
      .limit(limit + 1)) as Found[];
    for (const key of await liveVoterKeys(db, rows)) keys.add(key);
    found.push(...rows.filter((hold) => !mine || awaitsVoteOf(reader, hold, keys)));
    if (rows.length <= limit) break;
    cursor = rows.at(-1)?.id;
  }
  return { found, keys };
}
