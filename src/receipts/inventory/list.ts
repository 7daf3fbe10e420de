// Lists each tool that was offered under an observing profile or has a receipt, with its callers and verdicts.

import { and, count, desc, eq, gte, inArray, type SQL, sql } from "drizzle-orm";
import { firstIdAt, timeOfId } from "../../base/ids.ts";
import { instantOf } from "../../base/json/instant.ts";
import type { Db } from "../../store/database.ts";
import { type Page, pageOf } from "../../store/page.ts";
import { keys } from "../../store/schema/identity.ts";
import { seenTools, unjudgedRequests } from "../../store/schema/inventory.ts";
import { ledger } from "../../store/schema/receipts.ts";
import { anyOf } from "../../store/sql.ts";
import { RECEIPT_PREFIX } from "../receipt.ts";
import { verdictCounts } from "../search.ts";
import type { SeenDefinition, SeenTool, ToolQuery, UnjudgedRequests } from "./shapes.ts";

const DEFAULT_MS = 30 * 86_400_000;
const MAX_CALLERS = 100;

/** The ledger's names are found by stepping through its index from each to the next, without reading the receipts. */
async function namesOf(db: Db, tenant: string, counted: SQL | undefined, query: ToolQuery): Promise<string[]> {
  const { profile, cursor = "", limit } = query;
  const after = (name: SQL): SQL => sql`(select min(tool) from ledger where tenant = ${tenant} and tool > ${name})`;
  const { rows } = await db.execute<{ name: string }>(sql`
    with recursive called(name) as (
      select ${after(sql`${cursor}`)} union all select ${after(sql`called.name`)} from called where name is not null)
    (select name from called where exists (select from ledger where tool = called.name and ${counted}) limit ${limit + 1})
    union select tool from seen_tools
      where tenant = ${tenant} and tool > ${cursor} and ${profile === undefined ? sql`true` : sql`profile = ${profile}`}
    order by name limit ${limit + 1}`);
  return rows.map(({ name }) => name);
}

export async function listTools(db: Db, tenant: string, query: ToolQuery): Promise<Page<SeenTool>> {
  const { profile, since, limit } = query;
  const principalsOf = (name: string) =>
    db
      .select({ principal: keys.principal })
      .from(keys)
      .where(and(eq(keys.tenant, tenant), eq(keys.profile, name)));
  const counted = and(
    eq(ledger.tenant, tenant),
    eq(ledger.kind, "receipt"),
    gte(ledger.id, firstIdAt(RECEIPT_PREFIX, since ? instantOf(since) : new Date(Date.now() - DEFAULT_MS))),
    profile === undefined ? undefined : inArray(ledger.principal, principalsOf(profile)),
  );
  const names = await namesOf(db, tenant, counted, query);
  const shown = names.slice(0, limit);
  const volumes = await db
    .select({
      tool: ledger.tool,
      last: sql<string>`max(${ledger.id})`,
      caller: { principal: sql<string>`${ledger.principal}`, calls: count(), ...verdictCounts },
    })
    .from(ledger)
    .where(and(counted, anyOf(ledger.tool, shown)))
    .groupBy(ledger.tool, ledger.principal)
    .orderBy(desc(count()), ledger.principal);
  const ofProfile = profile === undefined ? undefined : eq(seenTools.profile, profile);
  const offers = await db
    .select()
    .from(seenTools)
    .where(and(eq(seenTools.tenant, tenant), anyOf(seenTools.tool, shown), ofProfile))
    .orderBy(desc(seenTools.seen_at));

  const view = ({ id: name }: { id: string }): SeenTool => {
    const [called, offered] = [volumes.filter(({ tool }) => tool === name), offers.filter(({ tool }) => tool === name)];
    const sum = (field: "calls" | keyof typeof verdictCounts): number =>
      called.reduce((total, { caller }) => total + caller[field], 0);
    const last = called
      .map((each) => each.last)
      .sort()
      .at(-1);
    return {
      name,
      definition: (offered[0]?.definition as SeenDefinition | undefined) ?? null,
      profiles: offered.map((offer) => offer.profile).sort(),
      ...{ calls: sum("calls"), ACT: sum("ACT"), ASK: sum("ASK"), BLOCK: sum("BLOCK") },
      last_called_at: last ? timeOfId(last).toISOString() : null,
      callers: called.slice(0, MAX_CALLERS).map(({ caller }) => caller),
    };
  };
  return pageOf(
    names.map((id) => ({ id })),
    limit,
    view,
  );
}

export async function listUnjudged(db: Db, tenant: string, profile: string | undefined): Promise<UnjudgedRequests> {
  const ofProfile = profile === undefined ? undefined : eq(unjudgedRequests.profile, profile);
  const rows = await db
    .select()
    .from(unjudgedRequests)
    .where(and(eq(unjudgedRequests.tenant, tenant), ofProfile))
    .orderBy(desc(unjudgedRequests.count));
  return { items: rows.map(({ tenant: _, seen_at, ...row }) => ({ ...row, seen_at: seen_at.toISOString() })) };
}
