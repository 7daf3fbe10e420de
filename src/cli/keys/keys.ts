// `countersign keys create`, `list`, `revoke` and `unpin`

import { pathOf } from "../../api/client.ts";
import { CountersignError } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import type { Key, NewKey } from "../../identity/keys.ts";
import { fields, printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

interface CreateOptions extends RemoteOptions {
  role: string[];
  group?: string[];
  /** False for `--no-profile`. */
  profile?: string | false;
  tenant?: string;
  expires?: string;
}

/** A lifetime becomes a time. Anything else is the gateway's to read. */
function expiryOf(when: string | undefined): string | undefined {
  const [, count, unit] = /^(\d{1,5})([hd])$/.exec(when ?? "") ?? [];
  return count ? new Date(Date.now() + Number(count) * (unit === "d" ? 24 : 1) * 3_600_000).toISOString() : when;
}

export async function create(principal: string, options: CreateOptions): Promise<void> {
  const { role: roles, group: groups, profile, tenant } = options;
  const client = await connect(options);
  const expires_at = expiryOf(options.expires);
  const made = await client.post<NewKey>("/v1/keys", { principal, roles, groups, profile, tenant, expires_at });
  if (options.json) return printJson(made);
  console.log(
    fields({
      Id: made.id,
      Principal: made.principal,
      Tenant: made.tenant,
      Roles: made.roles.join(", "),
      Groups: made.groups.join(", ") || undefined,
      Profile: made.profile ?? undefined,
      Expires: made.expires_at ?? undefined,
      Key: made.key,
    }),
  );
  console.error("\nThe key is shown only this once.");
}

export async function list(options: RemoteOptions & { tenant?: string; sessions?: boolean }): Promise<void> {
  const client = await connect(options);
  const page = await client.list<Key>("/v1/keys", { tenant: options.tenant, sessions: options.sessions });
  if (options.json) return printJson(page);
  console.log(
    table(page.items, {
      id: (key) => key.id,
      principal: (key) => key.principal,
      roles: (key) => key.roles.join(","),
      groups: (key) => key.groups.join(","),
      profile: (key) => key.profile,
      created: (key) => key.created_at.slice(0, 10),
      expires: (key) => key.expires_at?.replace(/:[\d.]+Z$/, "Z"),
      revoked: (key) => key.revoked_at?.slice(0, 10),
    }),
  );
}

export async function revoke(id: string, options: RemoteOptions): Promise<void> {
  // A secret given by mistake must not travel in a URL, where proxies log it.
  if (!id.startsWith("key_")) {
    throw new CountersignError("not_found", "Give the key's id, which starts with key_. `keys list` shows it.");
  }
  const client = await connect(options);
  const key = await client.send<Key>("DELETE", pathOf("keys", id));
  if (options.json) printJson(key);
  else console.log(visible(`Revoked ${key.id} of ${key.principal}.`));
}

export async function unpin(address: string, options: RemoteOptions & { tenant?: string }): Promise<void> {
  if (!address.includes("@")) throw new CountersignError("not_found", "Give the person's e-mail address.");
  const client = await connect(options);
  const query = { tenant: options.tenant };
  const answer = await client.send("DELETE", `/v1/people/${encodeURIComponent(address)}`, { query });
  if (options.json) printJson(answer);
  else console.log(visible(`Unpinned ${address}, and revoked their sessions. Their keys are unchanged.`));
}
