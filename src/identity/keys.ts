// Makes, lists and revokes keys. Only a hash of each is stored, and each change is an entry in the ledger.

import { randomBytes } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { and, desc, eq, isNull, lt, type SQL } from "drizzle-orm";
import { CountersignError, invalidRequest, notFound, type ValidationIssue } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { digestOf } from "../base/json/canonical.ts";
import { Closed, Name, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import { type Page, PageQuery, pageOf } from "../store/page.ts";
import { keys } from "../store/schema/identity.ts";
import { exclusively } from "../store/sql.ts";
import type { Authenticator } from "./authenticator.ts";
import { type Caller, ROLES, type Role } from "./caller.ts";
import { ensureDefaultCollection } from "./collections.ts";

const Roles = Type.Array(OneOf(ROLES), { minItems: 1, uniqueItems: true });

export const KeyRequest = Closed({
  principal: Name({ description: "The person or service. Keys of one principal cast one vote." }),
  roles: Roles,
  tenant: Type.Optional(Name({ description: "Default: the admin's own." })),
  groups: Type.Optional(Type.Array(Name(), { maxItems: 100 })),
  profile: Type.Optional(Name({ description: "A profile in the settings, which then governs every request." })),
});
export type KeyRequest = Static<typeof KeyRequest>;

export const Key = Closed({
  id: Type.String(),
  tenant: Type.String(),
  principal: Type.String(),
  roles: Roles,
  groups: Type.Array(Type.String()),
  profile: Nullable(Type.String()),
  created_at: Timestamp(),
  revoked_at: Nullable(Timestamp()),
});
export type Key = Static<typeof Key>;

export const NewKey = Closed({ ...Key.properties, key: Type.String({ description: "Shown only here." }) });
export type NewKey = Static<typeof NewKey>;

export const KeyQuery = Closed({ tenant: KeyRequest.properties.tenant, ...PageQuery.properties });
export type KeyQuery = Static<typeof KeyQuery>;

type KeyRow = typeof keys.$inferSelect;

function keyOf({ id, tenant, principal, roles, groups, profile, created_at, revoked_at }: KeyRow): Key {
  const times = { created_at: created_at.toISOString(), revoked_at: revoked_at?.toISOString() ?? null };
  return { id, tenant, principal, roles: roles as Role[], groups, profile, ...times };
}

function entryOf(change: "created" | "revoked", key: KeyRow, by: string | null): Entry {
  const { id, tenant, principal, roles, groups, profile } = key;
  return {
    id: newId("keychange"),
    tenant,
    kind: "key",
    claims: { change, key_id: id, principal, roles, groups, profile, by },
  };
}

export interface Issue extends KeyRequest {
  tenant: string;
  /** The admin's principal, or null at start-up. */
  by: string | null;
  secret?: string | undefined;
  root?: boolean;
}

/** @internal */
export async function issueKey(tx: Db, writes: Writes, issue: Issue): Promise<NewKey> {
  const { tenant, principal, roles, groups = [], profile = null, root = false } = issue;
  await exclusively(tx, JSON.stringify(["principal", tenant, principal]));
  const others = await tx
    .selectDistinct({ roles: keys.roles })
    .from(keys)
    .where(and(eq(keys.tenant, tenant), eq(keys.principal, principal), isNull(keys.revoked_at)));
  if (others.some((other) => other.roles.includes("agent") !== roles.includes("agent"))) {
    const held = [...new Set(others.flatMap((other) => other.roles))].join(", ");
    const message = `${JSON.stringify(principal)} already has ${held}, and an agent can have no other role. Use another principal.`;
    throw new CountersignError("role_conflict", message);
  }
  const secret = issue.secret ?? `cs_${randomBytes(24).toString("hex")}`;
  const times = { created_at: new Date(), revoked_at: null };
  const key = { id: newId("key"), hash: digestOf(secret), tenant, principal, roles, groups, profile, root, ...times };
  await tx.insert(keys).values(key);
  await ensureDefaultCollection(tx, tenant);
  writes.entries.push(entryOf("created", key, issue.by));
  return { ...keyOf(key), key: secret };
}

/** @internal */
export async function revokeKeys(tx: Db, writes: Writes, which: SQL, by: string | null): Promise<KeyRow[]> {
  const revoked = await tx
    .update(keys)
    .set({ revoked_at: new Date() })
    .where(and(which, isNull(keys.revoked_at)))
    .returning();
  writes.entries.push(...revoked.map((key) => entryOf("revoked", key, by)));
  return revoked;
}

function tenantFor(admin: Caller, tenant: string = admin.tenant): string {
  if (tenant === admin.tenant || admin.root) return tenant;
  throw new CountersignError("forbidden", "Only the first admin key manages the keys of other tenants.");
}

interface Deps {
  db: Db;
  ledger: Ledger;
  authenticator: Authenticator;
  profiles: string[];
}

/** @internal */
export class Keys {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  async create(admin: Caller, request: KeyRequest): Promise<NewKey> {
    const { ledger, profiles } = this.#deps;
    const tenant = tenantFor(admin, request.tenant);
    const issues: ValidationIssue[] = [];
    if (request.roles.includes("agent") && request.roles.length > 1) {
      issues.push({
        pointer: "/roles",
        message: "agent must be the only role, so that it cannot approve its own calls",
      });
    }
    if (request.profile !== undefined && !profiles.includes(request.profile)) {
      issues.push({ pointer: "/profile", message: "is not a profile in the settings; add it there and restart" });
    }
    if (issues.length > 0) throw invalidRequest(issues);
    return ledger.transact((tx, writes) => issueKey(tx, writes, { ...request, tenant, by: admin.principal }));
  }

  async list(admin: Caller, { tenant, limit, cursor }: KeyQuery): Promise<Page<Key>> {
    const rows = await this.#deps.db
      .select()
      .from(keys)
      .where(and(eq(keys.tenant, tenantFor(admin, tenant)), cursor ? lt(keys.id, cursor) : undefined))
      .orderBy(desc(keys.id))
      .limit(limit + 1);
    return pageOf(rows, limit, keyOf);
  }

  async revoke(admin: Caller, id: string): Promise<Key> {
    const key = await this.#deps.ledger.transact(async (tx, writes) => {
      const [found] = await tx.select().from(keys).where(eq(keys.id, id));
      if (!found || !(admin.root || found.tenant === admin.tenant)) throw notFound("key", id);
      if (found.root && found.revoked_at === null) {
        const message = "The first admin key is replaced, not revoked: start with a new COUNTERSIGN_ADMIN_KEY.";
        throw new CountersignError("forbidden", message);
      }
      const [revoked] = await revokeKeys(tx, writes, eq(keys.id, id), admin.principal);
      return revoked ?? found;
    });
    this.#deps.authenticator.forget(key.hash);
    return keyOf(key);
  }
}
