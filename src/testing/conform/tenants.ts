// The keys that a run makes for itself, in tenants that are kept for such runs, and the revoking of them.

import { randomUUID } from "node:crypto";
import { GatewayClient } from "../../api/client.ts";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { outboundFetch } from "../../base/http/proxy.ts";
import type { Key, KeyRequest, NewKey } from "../../identity/keys.ts";
import { POLICY_RECORDS } from "../arbitraries/tools.ts";
import { Client } from "../client.ts";
import { withRetries } from "./retry.ts";
import { NAME } from "./settings.ts";

export interface Tenant {
  name: string;
  /** Has every role but `agent`. */
  staff: Client;
  /** The same key, for requests that are no part of a case and must succeed. */
  api: GatewayClient;
  /** Each has a principal of its own, so that cases which run at once can tell their receipts apart. */
  agents: Client[];
}

export interface TenantClients {
  own: Tenant;
  /** Has the same principals and no policy records. Undefined if the run has no key for a second tenant. */
  other: Tenant | undefined;
  /** An agent under the profile `conform`, whose rules are known, if the gateway has it. */
  reference: Client | undefined;
  /** An agent under the profile that the run was given, or else `reference`. */
  profiled: Client | undefined;
  /** A principal that no other run has. */
  principalOf(name: string | number): string;
  /** One more agent of the own tenant. */
  newAgent(name: string, profile: string): Promise<Client>;
}

/** A run writes policy records that allow calls, so it keeps out of tenants that are in real use. */
const isForRuns = (tenant: string): boolean => tenant === NAME || tenant.startsWith(`${NAME}-`);

function wrongKey(variable: string, tenant: string): CountersignError {
  const message =
    `${variable} must be an admin key of a tenant named ${NAME} or ${NAME}-SOMETHING, since a run writes policy records. ` +
    `With the first admin key, make one: countersign keys create tester --role admin --tenant ${tenant}`;
  return new CountersignError("forbidden", message);
}

const unless =
  (code: string) =>
  (error: CountersignError): undefined => {
    if (error.code !== code) throw error;
  };

/** The key's own tenant. The first admin key, which can reach any, gives `fallback`. */
async function tenantOf(admin: GatewayClient, fallback: string): Promise<string | undefined> {
  const self = await withRetries(() => admin.get<Key>("/v1/keys/self"));
  const tenant = isForRuns(self.tenant) ? self.tenant : fallback;
  const keys = await withRetries(() => admin.get("/v1/keys", { tenant, limit: 1 })).catch(unless("forbidden"));
  return keys ? tenant : undefined;
}

export class Tenants {
  readonly #admin: GatewayClient;
  readonly #otherAdmin: GatewayClient | undefined;
  readonly #run = randomUUID().slice(0, 8);
  /** By tenant, the key that makes and revokes the run's keys there. */
  readonly #admins = new Map<string, GatewayClient>();

  constructor(admin: GatewayClient, otherAdmin?: GatewayClient) {
    this.#admin = admin;
    this.#otherAdmin = otherAdmin;
  }

  async open(lanes: number, profile: string | undefined): Promise<TenantClients> {
    const tenant = await tenantOf(this.#admin, NAME);
    if (!tenant) throw wrongKey("COUNTERSIGN_KEY", NAME);
    const otherAdmin = this.#otherAdmin ?? this.#admin;
    const found = await tenantOf(otherAdmin, `${NAME}-other`);
    const second = found === tenant ? undefined : found;
    if (this.#otherAdmin && !second) throw wrongKey("COUNTERSIGN_OTHER_KEY, for a second tenant,", `${NAME}-other`);

    const own = await this.#tenant(this.#admin, tenant, lanes);
    for (const [key, record] of Object.entries(POLICY_RECORDS)) {
      await withRetries(() => own.api.post(`/v1/learning/policies/${key}/setup`, record)).catch(
        unless("already_exists"),
      );
    }
    const newAgent = (name: string, profile: string): Promise<Client> =>
      this.#key(tenant, name, { roles: ["agent"], profile });
    const reference = await newAgent("reference", NAME).catch(unless("invalid_request"));
    return {
      own,
      other: second ? await this.#tenant(otherAdmin, second, lanes) : undefined,
      reference,
      profiled: profile && !(reference && profile === NAME) ? await newAgent("profiled", profile) : reference,
      principalOf: (name) => this.#principalOf(name),
      newAgent,
    };
  }

  /** Keys are listed rather than remembered, so that one whose reply was lost goes too. */
  async close(): Promise<void> {
    const prefix = this.#principalOf("");
    try {
      for (const [tenant, admin] of this.#admins) {
        const { items } = await withRetries(() => admin.list<Key>("/v1/keys", { tenant }));
        const live = items.filter(({ principal, revoked_at }) => principal.startsWith(prefix) && !revoked_at);
        for (const { id } of live) await withRetries(() => admin.send("DELETE", `/v1/keys/${id}`));
      }
    } catch (error) {
      const which = `${prefix}* in ${[...this.#admins.keys()].join(" and ")}`;
      throw new CountersignError("gateway_unreachable", `Revoke the keys of ${which} yourself. ${messageOf(error)}`);
    }
  }

  #principalOf(name: string | number): string {
    return `run-${this.#run}-${name}`;
  }

  async #tenant(admin: GatewayClient, tenant: string, lanes: number): Promise<Tenant> {
    this.#admins.set(tenant, admin);
    const staff = await this.#key(tenant, "staff", { roles: ["admin", "approver", "reporter"] });
    const agents: Client[] = [];
    while (agents.length < lanes) agents.push(await this.#key(tenant, agents.length, { roles: ["agent"] }));
    return { name: tenant, staff, api: new GatewayClient(admin.url, staff.key, outboundFetch), agents };
  }

  async #key(tenant: string, name: string | number, rights: Pick<KeyRequest, "roles" | "profile">): Promise<Client> {
    const admin = this.#admins.get(tenant) as GatewayClient;
    const request = { tenant, principal: this.#principalOf(name), profile: false, ...rights };
    const { id, key } = await withRetries(() => admin.post<NewKey>("/v1/keys", request));
    return new Client(admin, key, id);
  }
}
