// Makes, lists and revokes keys. Only a hash of each is stored, and each change is an entry in the ledger.

import { randomBytes } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { and, desc, eq, isNotNull, isNull, lt, type SQL, sql } from "drizzle-orm";
import { CountersignError, invalidRequest, notFound, type ValidationIssue } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import { digestOf } from "../base/json/canonical.ts";
import { instantOf, isInstant } from "../base/json/instant.ts";
import { Closed, Name, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import type { Entry } from "../receipts/chain.ts";
import type { Ledger, Writes } from "../receipts/ledger.ts";
import type { Db } from "../store/database.ts";
import { type Page, PageQuery, pageOf } from "../store/page.ts";
import { keys } from "../store/schema/identity.ts";
import { exclusively } from "../store/sql.ts";
import { type Authenticator, isUsable } from "./authenticator.ts";
import { type Caller, ROLES, type Role } from "./caller.ts";
import { ensureDefaultCollection } from "./collections.ts";

const Roles = Type.Array(OneOf(ROLES), { minItems: 1, uniqueItems: true });

export const KeyRequest = Closed({
  principal: Name({ description: "The person or service. Keys of one principal, in any case, cast one vote." }),
  roles: Roles,
  tenant: Type.Optional(Name({ description: "Default: the admin's own." })),
  groups: Type.Optional(Type.Array(Name(), { maxItems: 100 })),
  profile: Type.Optional(
    Type.Union([Name(), Type.Literal(false)], {
      expected: "a profile's name, or false",
      description:
        "A profile in the settings, which then governs every request, or false for none. An agent needs this field if the settings have profiles.",
    }),
  ),
  expires_at: Type.Optional(
    Type.String({
      maxLength: 64,
      description: "An ISO 8601 date or time, in UTC if it has no offset. Default: never.",
    }),
  ),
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
  expires_at: Nullable(Timestamp(), { description: "For a session that was signed out, when that was." }),
});
export type Key = Static<typeof Key>;

export const NewKey = Closed({ ...Key.properties, key: Type.String({ description: "Shown only here." }) });
export type NewKey = Static<typeof NewKey>;

export const KeyQuery = Closed({
  tenant: KeyRequest.properties.tenant,
  sessions: Type.Optional(Type.Boolean({ description: "Lists the sessions of single sign-on instead." })),
  ...PageQuery.properties,
});
export type KeyQuery = Static<typeof KeyQuery>;

type KeyRow = typeof keys.$inferSelect;

function keyOf(key: KeyRow): Key {
  const { id, tenant, principal, roles, groups, profile } = key;
  const times = {
    created_at: key.created_at.toISOString(),
    revoked_at: key.revoked_at?.toISOString() ?? null,
    expires_at: (key.signed_out_at ?? key.expires_at)?.toISOString() ?? null,
  };
  return { id, tenant, principal, roles: roles as Role[], groups, profile, ...times };
}

/** @internal */
export function entryOf(change: "created" | "revoked" | "signed_out", key: KeyRow, by: string | null): Entry {
  const { id, tenant, principal, roles, groups, profile, expires_at, issuer } = key;
  const optional = { ...(expires_at && { expires_at: expires_at.toISOString() }), ...(issuer && { issuer }) };
  return {
    id: newId("keychange"),
    tenant,
    kind: "key",
    claims: { change, key_id: id, principal, roles, groups, profile, by, ...optional },
  };
}

/** The keys and sessions of one person. @internal */
export const keysOfPerson = (tenant: string, principal: string): SQL =>
  sql`(${keys.tenant} = ${tenant} and lower(${keys.principal}) = lower(${principal} collate "C"))`;

export interface KeyToIssue extends KeyRequest {
  tenant: string;
  /** For a session. */
  issuer?: string;
  /** The admin's principal, or null at start-up. */
  by: string | null;
  secret?: string | undefined;
  root?: boolean;
}

/** @internal */
export async function issueKey(tx: Db, writes: Writes, issue: KeyToIssue): Promise<NewKey> {
  const { tenant, principal, roles, groups = [], root = false, issuer = null } = issue;
  await exclusively(tx, JSON.stringify(["principal", tenant, principal.toLowerCase()]));
  const others = await tx
    .selectDistinct({ roles: keys.roles })
    .from(keys)
    .where(and(keysOfPerson(tenant, principal), isUsable));
  if (others.some((other) => other.roles.includes("agent") !== roles.includes("agent"))) {
    const held = [...new Set(others.flatMap((other) => other.roles))].join(", ");
    const message = `${JSON.stringify(principal)} already has ${held}, and an agent can have no other role. Use another principal.`;
    throw new CountersignError("role_conflict", message);
  }
  const secret = issue.secret ?? `cs_${randomBytes(24).toString("hex")}`;
  const expires_at = issue.expires_at === undefined ? null : instantOf(issue.expires_at);
  const times = { created_at: new Date(), revoked_at: null, expires_at, signed_out_at: null };
  const holder = { tenant, principal, roles, groups, profile: issue.profile || null, root, issuer };
  const key = { id: newId("key"), hash: digestOf(secret), ...holder, ...times };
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

/** @internal */
export function tenantFor(admin: Caller, tenant: string = admin.tenant): string {
  if (tenant === admin.tenant || admin.root) return tenant;
  throw new CountersignError("forbidden", "Only the first admin key manages the keys of other tenants.");
}

/** Called once the revocation has committed. @internal */
export type OnRevoked = (tenant: string, keyIds: string[]) => Promise<void>;

interface Deps {
  onRevoked: OnRevoked;
  db: Db;
  ledger: Ledger;
  authenticator: Authenticator;
  settings: { profiles: object };
}

/** @internal */
export class Keys {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  async create(admin: Caller, request: KeyRequest): Promise<NewKey> {
    const { ledger, settings } = this.#deps;
    const tenant = tenantFor(admin, request.tenant);
    const issues: ValidationIssue[] = [];
    if (request.roles.includes("agent") && request.roles.length > 1) {
      issues.push({
        pointer: "/roles",
        message: "agent must be the only role, so that it cannot approve its own calls",
      });
    }
    if (request.profile === undefined && request.roles.includes("agent") && Object.keys(settings.profiles).length > 0) {
      issues.push({
        pointer: "/profile",
        message: "is needed for an agent; name one, or give false (--no-profile) for a key that no profile governs",
      });
    }
    if (request.profile && !Object.hasOwn(settings.profiles, request.profile)) {
      issues.push({
        pointer: "/profile",
        message: "is not a profile in the settings; add it there, and wait for the reload",
      });
    }
    const { expires_at } = request;
    if (expires_at !== undefined && !(isInstant(expires_at) && instantOf(expires_at) > new Date())) {
      issues.push({
        pointer: "/expires_at",
        message: "must be in the future, written as 2031-12-31 or 2031-12-31T17:00Z",
      });
    }
    if (issues.length > 0) throw invalidRequest(issues);
    return ledger.transact((tx, writes) => issueKey(tx, writes, { ...request, tenant, by: admin.principal }));
  }

  async list(admin: Caller, { tenant, sessions, limit, cursor }: KeyQuery): Promise<Page<Key>> {
    const kind = sessions ? isNotNull(keys.issuer) : isNull(keys.issuer);
    const rows = await this.#deps.db
      .select()
      .from(keys)
      .where(and(eq(keys.tenant, tenantFor(admin, tenant)), kind, cursor ? lt(keys.id, cursor) : undefined))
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
    await this.#deps.onRevoked(key.tenant, [key.id]);
    return keyOf(key);
  }
}
