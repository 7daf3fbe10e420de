// Sessions: short-lived keys that people get by signing in, so that roles, votes and revocation treat both alike.

import { and, desc, eq, isNotNull, isNull, or, type SQL, sql } from "drizzle-orm";
import { CountersignError, notFound } from "../base/errors.ts";
import type { OidcSettings } from "../base/settings/people.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import { type Clock, secondsAfter } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { keys, people } from "../store/schema/identity.ts";
import { daysAgo } from "../store/sweep.ts";
import { type Authenticator, callerOf, isUsable } from "./authenticator.ts";
import { type Caller, hasRole, type Role } from "./caller.ts";
import { entryOf, issueKey, keysOfPerson, type NewKey, type OnRevoked, revokeKeys, tenantFor } from "./keys.ts";
import type { Person } from "./oidc.ts";

type KeyRow = typeof keys.$inferSelect;

const sessionsOf = (tenant: string, address: string): SQL =>
  sql`(${keysOfPerson(tenant, address)} and ${isNotNull(keys.issuer)})`;

/** An address that passes to a new account must not bring its powers, and a new address must not be a second vote. */
async function pin(tx: Db, tenant: string, { issuer, subject, address }: Person): Promise<void> {
  await tx.insert(people).values({ tenant, principal: address, issuer, subject }).onConflictDoNothing();
  const sameAccount = and(eq(people.issuer, issuer), eq(people.subject, subject));
  const known = await tx
    .select()
    .from(people)
    .where(and(eq(people.tenant, tenant), or(eq(people.principal, address), sameAccount)))
    .for("update");
  const other = known.find((row) => row.principal !== address || row.issuer !== issuer || row.subject !== subject);
  if (known.length > 0 && !other) return;
  const pinned = other?.principal ?? address;
  const why = pinned === address ? `${address} belongs to another account` : `this account is known as ${pinned}`;
  const message = `Signing in failed: ${why}. An admin can lift that with \`countersign keys unpin ${pinned}\`.`;
  throw new CountersignError("sign_in_failed", message);
}

async function signOut(tx: Db, writes: Writes, which: SQL): Promise<KeyRow[]> {
  const ended = await tx
    .update(keys)
    .set({ signed_out_at: sql`now()` })
    .where(and(which, isNull(keys.signed_out_at), isNull(keys.revoked_at)))
    .returning();
  writes.entries.push(...ended.map((key) => entryOf("signed_out", key, null)));
  return ended;
}

interface Deps {
  onRevoked: OnRevoked;
  ledger: Ledger;
  clock: Clock;
  authenticator: Authenticator;
}

/** @internal */
export class Sessions {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  async open(settings: OidcSettings, person: Person): Promise<NewKey> {
    const { tenant, session_hours, groups_claim } = settings;
    const { address, groups, issuer } = person;
    const roles = Object.entries(settings.roles).flatMap(([role, allowed]) =>
      allowed.some((group) => groups.includes(group)) ? (role as Role) : [],
    );
    const expires_at = secondsAfter(this.#deps.clock.now(), session_hours * 3600).toISOString();
    const { session, ended } = await this.#deps.ledger.transact(async (tx, writes) => {
      await pin(tx, tenant, person);
      // The provider has just said what the person has now, so no earlier session keeps more.
      const keepsMore = sql`not (${keys.roles} <@ ${sql.param(roles)}::text[] and ${keys.groups} <@ ${sql.param(groups)}::text[])`;
      const ended = await signOut(tx, writes, sql`${sessionsOf(tenant, address)} and ${keepsMore}`);
      if (roles.length === 0) return { ended };
      const issue = { tenant, principal: address, roles, groups, issuer, expires_at, by: null };
      return { ended, session: await issueKey(tx, writes, issue) };
    });
    this.#forget(ended);
    if (session) return session;
    const why =
      groups.length > 0 ? "none of their groups is in oidc.roles" : `the claim ${groups_claim} lists no groups`;
    throw new CountersignError("sign_in_failed", `${address} has no role here: ${why}.`);
  }

  /** The caller's votes stand. */
  async signOut({ key_id, via }: Caller): Promise<void> {
    if (via !== "oidc")
      throw new CountersignError("invalid_state", "Only a session can be signed out. An admin revokes a key.");
    this.#forget(await this.#deps.ledger.transact((tx, writes) => signOut(tx, writes, eq(keys.id, key_id))));
  }

  /** Frees the address for another account, and revokes its sessions, so that their votes no longer count. */
  async unpin(admin: Caller, address: string, named?: string): Promise<void> {
    const tenant = tenantFor(admin, named);
    const revoked = await this.#deps.ledger.transact(async (tx, writes) => {
      const which = and(eq(people.tenant, tenant), eq(people.principal, address.toLowerCase()));
      if ((await tx.delete(people).where(which).returning()).length === 0) throw notFound("sign-in by", address);
      return revokeKeys(tx, writes, sessionsOf(tenant, address), admin.principal);
    });
    this.#forget(revoked);
    await this.#deps.onRevoked(
      tenant,
      revoked.map(({ id }) => id),
    );
  }

  #forget(ended: KeyRow[]): void {
    for (const { hash } of ended) this.#deps.authenticator.forget(hash);
  }
}

/**
 * What makes the owner of an address an approver: their latest sign-in, if it is recent enough and was neither revoked
 * nor signed out, and their usable keys, newest first. @internal
 */
export async function approverKeysOf(db: Db, tenant: string, address: string, maxAgeHours: number): Promise<Caller[]> {
  const [latest] = await db
    .select()
    .from(keys)
    .where(and(sessionsOf(tenant, address), sql`${keys.created_at} > ${daysAgo(maxAgeHours / 24)}`))
    .orderBy(desc(keys.id))
    .limit(1);
  const made = await db
    .select()
    .from(keys)
    .where(and(keysOfPerson(tenant, address), isNull(keys.issuer), isUsable))
    .orderBy(desc(keys.id));
  const signedIn = latest && !latest.revoked_at && !latest.signed_out_at ? [latest] : [];
  return [...signedIn, ...made].map(callerOf).filter((caller) => hasRole(caller, "approver"));
}
