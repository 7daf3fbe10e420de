// Makes, lists and lifts freezes, and blocks the live holds that one covers.

import { type Static, Type } from "@sinclair/typebox";
import { and, desc, eq, inArray, isNull, lt, not, type SQL, sql } from "drizzle-orm";
import { CountersignError, invalidRequest, notFound } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { Closed, Name, OneOf, Timestamp } from "../base/json/shape.ts";
import { lockKeys } from "../identity/authenticator.ts";
import { type Caller, samePerson } from "../identity/caller.ts";
import type { FreezeRow, Freezes } from "../identity/freezes.ts";
import { freezeOn, frozenReason } from "../identity/frozen.ts";
import { keysOfPerson } from "../identity/keys.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import type { Clock } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { type Page, pageOf } from "../store/page.ts";
import { holds } from "../store/schema/approvals.ts";
import { freezes } from "../store/schema/freezes.ts";
import { keys } from "../store/schema/identity.ts";
import { anyOf, exclusively } from "../store/sql.ts";
import type { HoldNotifier } from "./notifier.ts";
import { changeHold, isLapsed, lockHolds, selectHolds, watchedIds } from "./rows.ts";
import { blockChoice } from "./siblings.ts";
import { readSnapshots } from "./snapshot.ts";

const SCOPES = ["principal", "profile", "tool"] as const;
const MAX_FREEZES = 1000;
/** Every other write waits for a batch. */
const BATCH = 20;
/** For so long after a freeze, a request that was judged before it may still open a hold. */
const RECENT_MS = 10_000;

export const FreezeRequest = Closed(
  {
    principal: Type.Optional(Name({ description: "An agent, with all its keys." })),
    profile: Type.Optional(Name({ description: "Every key of the tenant that has this profile." })),
    tool: Type.Optional(Name({ description: "A tool's name, whoever calls it. `*` stands for any text." })),
  },
  { description: "Give exactly one." },
);
export type FreezeRequest = Static<typeof FreezeRequest>;

export const Freeze = Closed({
  id: Type.String(),
  scope: OneOf(SCOPES),
  name: Type.String(),
  by: Type.String({ description: "The admin's principal." }),
  created_at: Timestamp(),
});
export type Freeze = Static<typeof Freeze>;

export interface FreezeDeps {
  db: Db;
  clock: Clock;
  ledger: Ledger;
  notifier: HoldNotifier;
  freezes: Freezes;
  settings: { profiles: object };
}

function viewOf({ id, scope, name, by, created_at }: FreezeRow): Freeze {
  return { id, scope, name, by, created_at: created_at.toISOString() };
}

function entryOf(change: "frozen" | "lifted", { id, scope, name }: FreezeRow, admin: Caller): Entry {
  const claims = { change, freeze_id: id, scope, name, by: admin.principal, key_id: admin.key_id };
  return { id: change === "frozen" ? id : newId("freeze"), tenant: admin.tenant, kind: "freeze", claims };
}

/** Refuses a name that no agent has, since a typing mistake must not pass for a freeze. */
async function targetOf(
  { db, settings }: FreezeDeps,
  tenant: string,
  request: FreezeRequest,
): Promise<Pick<FreezeRow, "scope" | "name">> {
  const [scope, another] = SCOPES.filter((each) => request[each] !== undefined);
  if (!scope || another) {
    throw invalidRequest([{ pointer: "", message: "needs exactly one of principal, profile and tool" }]);
  }
  const name = request[scope] as string;
  if (scope === "profile" && !Object.hasOwn(settings.profiles, name)) throw notFound("profile", name);
  if (scope === "principal") {
    const found = await db.selectDistinct({ roles: keys.roles }).from(keys).where(keysOfPerson(tenant, name));
    if (!found.some(({ roles }) => roles.includes("agent"))) throw notFound("agent", name);
  }
  return { scope, name };
}

/** Narrows the search only: a principal may have keys of several profiles. */
function requestersOf(db: Db, { tenant, scope, name }: FreezeRow): SQL | undefined {
  if (scope === "tool") return undefined;
  if (scope === "principal") return sql`lower(${holds.principal}) = lower(${name} collate "C")`;
  const ofProfile = and(eq(keys.tenant, tenant), eq(keys.profile, name));
  return inArray(holds.principal, db.select({ principal: keys.principal }).from(keys).where(ofProfile));
}

async function coveredIds(db: Db, freeze: FreezeRow, live: SQL | undefined): Promise<string[]> {
  const found = await db
    .select({ id: holds.id, tool: holds.tool, case_id: holds.case_id })
    .from(holds)
    .where(and(live, requestersOf(db, freeze)));
  const ids: string[] = [];
  for (const { id, tool, case_id } of found) {
    const covered =
      freeze.scope === "profile"
        ? (await readSnapshots(db, [case_id])).get(case_id)?.caller.profile === freeze.name
        : freezeOn([freeze], [tool]);
    if (covered) ids.push(id);
  }
  return ids;
}

/** It ends the waits and clears the queue. A hold that it misses is blocked when it is judged again, at release. */
async function blockHolds({ db, ledger, notifier }: FreezeDeps, freeze: FreezeRow): Promise<void> {
  const live = and(eq(holds.tenant, freeze.tenant), isNull(holds.finished_at), not(isLapsed));
  for (const ids = await coveredIds(db, freeze, live); ids.length > 0; ) {
    const batch = and(live, anyOf(holds.id, ids.splice(0, BATCH)));
    const changed = await ledger.transact(async (tx, writes) => {
      await lockHolds(tx, batch);
      const blocked = [];
      for (const hold of await selectHolds(tx, batch)) {
        const call = { ...hold.call, reasons: [frozenReason(freeze)] };
        blocked.push(await changeHold(tx, writes, hold, { status: "blocked", verdict: "BLOCK", call }));
      }
      const siblings = [];
      for (const hold of blocked) siblings.push(...(await blockChoice(tx, writes, hold)));
      return watchedIds([...blocked, ...siblings]);
    });
    notifier.announce(freeze.tenant, changed);
  }
}

/** Call it every second. It blocks the holds that were opened just after a freeze, by requests judged before it. */
export async function blockLateHolds(deps: FreezeDeps): Promise<void> {
  const since = deps.clock.now().getTime() - RECENT_MS;
  for (const freeze of [...(await deps.freezes.all()).values()].flat()) {
    if (freeze.created_at.getTime() > since) await blockHolds(deps, freeze);
  }
}

/** Freezing what is frozen gives the freeze that is in force. */
export async function makeFreeze(deps: FreezeDeps, admin: Caller, request: FreezeRequest): Promise<Freeze> {
  const { tenant } = admin;
  const { scope, name } = await targetOf(deps, tenant, request);
  const work = async (tx: Db, writes: Writes): Promise<FreezeRow> => {
    await exclusively(tx, JSON.stringify(["freezes", tenant]));
    await lockKeys(tx, admin, []);
    const others = await tx.select().from(freezes).where(eq(freezes.tenant, tenant));
    const isNamed = (other: string): boolean => (scope === "principal" ? samePerson(other, name) : other === name);
    const same = others.find((other) => other.scope === scope && isNamed(other.name));
    if (same) return same;
    if (others.length >= MAX_FREEZES) {
      throw new CountersignError("limit_exceeded", `A tenant can have ${MAX_FREEZES} freezes. Lift some first.`);
    }
    const made = { tenant, id: newId("freeze"), scope, name, by: admin.principal, created_at: deps.clock.now() };
    await tx.insert(freezes).values(made);
    writes.entries.push(entryOf("frozen", made, admin));
    return made;
  };
  // In its own lane and as `counted`, so that the flood which it is meant to stop cannot crowd it out.
  const freeze = await deps.ledger.transactIn(`freezes ${tenant}`, work, { counted: true });
  deps.freezes.changed();
  await blockHolds(deps, freeze).catch((error: unknown) => {
    // The freeze is in force, and `blockLateHolds` tries again.
    if (!(error instanceof CountersignError)) throw error;
  });
  return viewOf(freeze);
}

export async function liftFreeze(deps: FreezeDeps, admin: Caller, id: string): Promise<Freeze> {
  const lifted = await deps.ledger.transact(async (tx, writes) => {
    await lockKeys(tx, admin, []);
    const [found] = await tx
      .delete(freezes)
      .where(and(eq(freezes.tenant, admin.tenant), eq(freezes.id, id)))
      .returning();
    if (!found) throw notFound("freeze", id);
    writes.entries.push(entryOf("lifted", found, admin));
    return found;
  });
  deps.freezes.changed();
  return viewOf(lifted);
}

export async function listFreezes(
  db: Db,
  tenant: string,
  { cursor, limit }: { cursor?: string; limit: number },
): Promise<Page<Freeze>> {
  const rows = await db
    .select()
    .from(freezes)
    .where(and(eq(freezes.tenant, tenant), cursor ? lt(freezes.id, cursor) : undefined))
    .orderBy(desc(freezes.id))
    .limit(limit + 1);
  return pageOf(rows, limit, viewOf);
}
