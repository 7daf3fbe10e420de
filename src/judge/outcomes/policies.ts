// Stores policy records, and finds the one that applies to a request.

import { and, eq, sql } from "drizzle-orm";
import { CountersignError, notFound } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { digestOf } from "../../base/json/canonical.ts";
import { batched } from "../../store/batch.ts";
import type { Bus } from "../../store/bus.ts";
import { BriefCache } from "../../store/cache.ts";
import type { Db } from "../../store/database.ts";
import { policies } from "../../store/schema/outcomes.ts";
import {
  ANY,
  actionOf,
  type Configuration,
  keepsEvidence,
  type Policy,
  type PolicyAddress,
  type PolicyChange,
  type PolicyRecord,
  type PolicySetup,
} from "./record.ts";

function nameOf({ tenant, collection_id, user_id, policy_key }: PolicyAddress): string {
  return `${tenant}\n${collection_id}\n${user_id ?? ""}\n${policy_key}`;
}

function recordOf({ address, tenant, updated_at, ...row }: typeof policies.$inferSelect): PolicyRecord {
  return { ...row, updated_at: updated_at.toISOString() } as PolicyRecord;
}

const policyOf = ({ epochs, ...policy }: PolicyRecord): Policy => policy;

function epochsOf({ actions }: Configuration, before?: PolicyRecord): Record<string, string> {
  return Object.fromEntries(
    Object.entries(actions).map(([key, action]) => {
      const old = before && actionOf(before, key);
      return [key, (old && keepsEvidence(old, action) && before.epochs[key]) || newId("epoch")];
    }),
  );
}

export class Policies {
  readonly #db: Db;
  readonly #cache: BriefCache<PolicyRecord | undefined>;
  /** Whether a policy has any record other than its shared one. */
  readonly #scoped: BriefCache<boolean>;
  readonly #load: (name: string) => Promise<PolicyRecord | undefined>;

  constructor(db: Db, bus: Bus) {
    this.#db = db;
    this.#cache = new BriefCache(bus, "policies");
    this.#scoped = new BriefCache(bus, "scoped-policies");
    const query = db
      .select()
      .from(policies)
      .where(sql`${policies.address} = any(${sql.placeholder("addresses")})`)
      .prepare("policies_at");
    this.#load = batched(async (names: string[]) => {
      const addresses = names.map((name) => digestOf(name));
      const found = new Map((await query.execute({ addresses })).map((row) => [row.address, recordOf(row)]));
      return addresses.map((address) => found.get(address));
    });
  }

  /** The scope's own record, or else the collection's `"*"` one. */
  async applying(address: PolicyAddress, fresh: boolean): Promise<PolicyRecord | undefined> {
    const at = (name: string): Promise<PolicyRecord | undefined> =>
      fresh ? this.#load(name) : this.#cache.get(name, () => this.#load(name));
    const shared = nameOf({ ...address, user_id: ANY });
    // Asked first, so that a policy with only a shared record costs no query for each new end user.
    const mayHaveOwn =
      address.user_id !== ANY && (fresh || (await this.#scoped.get(shared, () => this.#hasScoped(address))));
    return (mayHaveOwn && (await at(nameOf(address)))) || at(shared);
  }

  async get(address: PolicyAddress): Promise<Policy> {
    return policyOf(await this.#exactly(address));
  }

  async setup(address: PolicyAddress, { context_schema, configuration }: PolicySetup): Promise<Policy> {
    const content = { context_schema, configuration, epochs: epochsOf(configuration), updated_at: new Date() };
    const [made] = await this.#db
      .insert(policies)
      .values({ address: digestOf(nameOf(address)), ...address, revision: 1, ...content })
      .onConflictDoNothing()
      .returning();
    if (!made) {
      const message = `Policy ${JSON.stringify(address.policy_key)} exists in this scope. Change it with PUT .../configuration.`;
      throw new CountersignError("already_exists", message);
    }
    this.#cache.forget(nameOf(address));
    this.#scoped.forget(nameOf({ ...address, user_id: ANY }));
    return policyOf(recordOf(made));
  }

  /** The context schema stays unless the change has one. */
  async replace(address: PolicyAddress, change: PolicyChange): Promise<Policy> {
    const before = await this.#exactly(address);
    const { context_schema, configuration, expected_revision } = change;
    const content = { context_schema, configuration, epochs: epochsOf(configuration, before), updated_at: new Date() };
    const [changed] =
      before.revision === expected_revision
        ? await this.#db
            .update(policies)
            .set({ revision: expected_revision + 1, ...content })
            .where(and(eq(policies.address, digestOf(nameOf(address))), eq(policies.revision, expected_revision)))
            .returning()
        : [];
    if (!changed) {
      throw new CountersignError(
        "revision_mismatch",
        `Revision ${expected_revision} is not current. Read the policy again.`,
      );
    }
    this.#cache.forget(nameOf(address));
    return policyOf(recordOf(changed));
  }

  async eraseCollection(tenant: string, id: string): Promise<void> {
    const erased = await this.#db
      .delete(policies)
      .where(and(eq(policies.tenant, tenant), eq(policies.collection_id, id)))
      .returning({ user_id: policies.user_id, policy_key: policies.policy_key });
    for (const record of erased) this.#cache.forget(nameOf({ tenant, collection_id: id, ...record }));
  }

  async #hasScoped({ tenant, collection_id, policy_key }: PolicyAddress): Promise<boolean> {
    const same = and(
      eq(policies.tenant, tenant),
      eq(policies.collection_id, collection_id),
      eq(policies.policy_key, policy_key),
    );
    const scoped = and(same, sql`${policies.user_id} is distinct from ${ANY}`);
    return (await this.#db.select({ address: policies.address }).from(policies).where(scoped).limit(1)).length > 0;
  }

  async #exactly(address: PolicyAddress): Promise<PolicyRecord> {
    const record = await this.#load(nameOf(address));
    if (!record) throw notFound("policy in this collection and end-user scope is named", address.policy_key);
    return record;
  }
}
