// The two tenants that a run makes for itself, and the revoking of their keys.

import { randomUUID } from "node:crypto";
import { GatewayClient } from "../../api/client.ts";
import { CountersignError, messageOf } from "../../base/errors.ts";
import type { Key, KeyRequest, NewKey } from "../../identity/keys.ts";
import { POLICY_RECORDS } from "../arbitraries/tools.ts";
import { Client } from "../client.ts";
import { patiently } from "./retry.ts";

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
  /** Has the same principals and no data. */
  other: Tenant;
  /** An agent of the own tenant, under the profile that the run was given. */
  profiled: Client | undefined;
}

export const principalOf = (lane: number): string => `agent-${lane}`;

const NOT_FIRST =
  "conform makes tenants of its own, which only the first admin key can do. " +
  "Set COUNTERSIGN_KEY to that key: the gateway's COUNTERSIGN_ADMIN_KEY, or the one shown at its first start.";

export class Tenants {
  readonly #root: GatewayClient;
  readonly #names = new Set<string>();

  constructor(root: GatewayClient) {
    this.#root = root;
  }

  async open(lanes: number, profile: string | undefined): Promise<TenantClients> {
    const tenant = `conform-${randomUUID().slice(0, 8)}`;
    const own = await this.#tenant(tenant, lanes);
    for (const [key, record] of Object.entries(POLICY_RECORDS)) {
      await patiently(() => own.api.post(`/v1/learning/policies/${key}/setup`, record));
    }
    const profiled = profile
      ? await this.#key({ tenant, principal: "profiled", roles: ["agent"], profile })
      : undefined;
    return { own, other: await this.#tenant(`${tenant}-other`, lanes), profiled };
  }

  /** Keys are listed rather than remembered, so that one whose reply was lost goes too. */
  async close(): Promise<void> {
    try {
      for (const tenant of this.#names) {
        const { items } = await patiently(() => this.#root.list<Key>("/v1/keys", { tenant }));
        for (const { id } of items) await patiently(() => this.#root.send("DELETE", `/v1/keys/${id}`));
      }
    } catch (error) {
      const message = `Revoke the keys of the tenants ${[...this.#names].join(" and ")} yourself. ${messageOf(error)}`;
      throw new CountersignError("gateway_unreachable", message);
    }
  }

  async #tenant(tenant: string, lanes: number): Promise<Tenant> {
    const staff = await this.#key({ tenant, principal: "staff", roles: ["admin", "approver", "reporter"] });
    const agents: Client[] = [];
    while (agents.length < lanes) {
      agents.push(await this.#key({ tenant, principal: principalOf(agents.length), roles: ["agent"] }));
    }
    return { name: tenant, staff, api: new GatewayClient(this.#root.url, staff.key), agents };
  }

  async #key(request: KeyRequest & { tenant: string }): Promise<Client> {
    // Before any key is made, so that a wrong address or key leaves nothing to revoke.
    if (!this.#names.has(request.tenant)) {
      await patiently(() => this.#root.get("/v1/keys", { tenant: request.tenant })).catch((error: CountersignError) => {
        throw error.code === "forbidden" ? new CountersignError("forbidden", NOT_FIRST) : error;
      });
      this.#names.add(request.tenant);
    }
    const { id, key } = await patiently(() => this.#root.post<NewKey>("/v1/keys", request));
    return new Client(this.#root, key, id);
  }
}
