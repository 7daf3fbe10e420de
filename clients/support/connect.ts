// Sets clients up with what `countersign connect` prints, in front of a gateway that has the profiles it asks for.

import { parseEnv } from "node:util";
import { afterEach, expect, vi } from "vitest";
import { countersign, run } from "../../test/support/command.ts";
import { useGateway } from "../../test/support/gateway.ts";
import { actAsProvider } from "./provider.ts";

export async function setupOf(client, url = "http://127.0.0.1:1") {
  const { stdout, stderr, code } = await countersign(["connect", client, "--url", url, "--json"]);
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** The variables that a shell has once it has run the printed settings. */
export async function variablesOf({ settings }, key) {
  const { stdout } = await run("sh", ["-c", `${settings}\nunset PATH PWD\n/usr/bin/env`], {
    env: { COUNTERSIGN_AGENT_KEY: key },
  });
  return parseEnv(stdout);
}

const LIMITS = { amount: { maximum: 100 }, cmd: { pattern: "^echo other" }, command: { pattern: "^echo other" } };

/** Each gives every tool one verdict, and is otherwise the printed profile. */
const VARIANTS = {
  allowed: { bindings: { "*": { verdict: "act" } } },
  limited: { bindings: { "*": { verdict: "act", parameters: { properties: LIMITS } } } },
  held: {},
  heldAtOnce: { wait_seconds: 0 },
  blocked: { bindings: { "*": { verdict: "block" } } },
  blockedWithNoRetry: { refusal_retries: 0, bindings: { "*": { verdict: "block" } } },
};

/** One gateway for a test file. A test fails if its model has refused a request. */
export async function useGatewayFor(clients, callFor, callAfter = undefined) {
  const profiles = {};
  for (const client of clients) {
    const { profile } = await setupOf(client);
    for (const [name, changes] of Object.entries(VARIANTS)) profiles[`${client}-${name}`] = { ...profile, ...changes };
  }
  const gateway = await useGateway({ profiles });
  const refused = actAsProvider(gateway.model, callFor, callAfter);
  afterEach(() => expect(refused.splice(0)).toEqual([]));
  let tenants = 0;

  /** In a tenant of its own, so that no test sees another's holds. */
  async function openTenant(client, variant: keyof typeof VARIANTS) {
    const tenant = `tenant-${++tenants}`;
    const newKey = (principal, roles, profile) => gateway.admin.newKey({ tenant, principal, roles, profile });
    const agent = await newKey(client, ["agent"], `${client}-${variant}`);
    const approver = await newKey("lead", ["approver", "auditor"]);
    const list = async (path) => (await approver.get(path)).body.items;
    const pending = () =>
      vi.waitUntil(async () => (await list("/v1/approvals?status=pending"))[0], { timeout: 90_000 });
    return {
      key: agent.key,
      approver,
      pending,
      verdicts: async () => (await list("/v1/receipts")).map(({ verdict }) => verdict).reverse(),
      async vote(decision) {
        const { id, call_digest } = await pending();
        const { status, text } = await approver.post(`/v1/approvals/${id}/votes`, { decision, call_digest });
        if (status >= 400) throw new Error(text);
      },
    };
  }
  return { gateway, openTenant };
}
