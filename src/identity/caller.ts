// Who is calling, and what their roles allow.

import { CountersignError } from "../base/errors.ts";
import type { Profile } from "../base/settings/profiles.ts";

export const ROLES = ["agent", "approver", "reporter", "auditor", "admin"] as const;
export type Role = (typeof ROLES)[number];

export const DEFAULT_TENANT = "default";

export interface Caller {
  key_id: string;
  key_hash: string;
  tenant: string;
  principal: string;
  roles: Role[];
  groups: string[];
  profile: string | null;
  /** The first admin key, which manages the keys of every tenant. */
  root: boolean;
  /** How they proved who they are, if not with a key that an admin made. */
  via?: "oidc" | "slack";
}

/** Principals that are equal without case are one person. */
export const samePerson = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();

/** An e-mail address as a principal. Only ASCII, since a letter such as the Kelvin sign lowers to another's name. */
export function addressOf(claimed: unknown): string | undefined {
  return typeof claimed === "string" && /^[!-~]{1,64}@[\w.-]{1,190}$/.test(claimed) ? claimed.toLowerCase() : undefined;
}

/** Whether the caller has any of the roles. An admin may do all that an auditor may. */
export function hasRole(caller: Pick<Caller, "roles">, ...roles: readonly Role[]): boolean {
  return roles.some((role) => caller.roles.includes(role) || (role === "auditor" && caller.roles.includes("admin")));
}

/** A request with no key under `auth: optional`. No key can have its principal, since names are never empty. */
export function anonymous(tenant: string = DEFAULT_TENANT): Caller {
  return { key_id: "", key_hash: "", tenant, principal: "", roles: ["agent"], groups: [], profile: null, root: false };
}

/** Whose turn a task takes in the sandbox, so that one principal's slow schemas delay only itself. */
export function laneOf({ tenant, principal }: Pick<Caller, "tenant" | "principal">): string {
  return `${tenant}\n${principal}`;
}

export type NamedProfile = Profile & { name: string };

/** The profile that a key names, if any. A key whose profile is gone is refused, never left ungoverned. */
export function profileOf(profiles: Record<string, Profile>, name: string | null): NamedProfile | undefined {
  if (name === null) return undefined;
  if (Object.hasOwn(profiles, name)) return { ...(profiles[name] as Profile), name };
  throw new CountersignError("profile_missing", `The key's profile ${JSON.stringify(name)} is not in the settings.`);
}

/** The profile that a key names, if it only observes. */
export function observingProfile(profiles: Record<string, Profile>, name: string | null): NamedProfile | undefined {
  return name !== null && profiles[name]?.mode === "observe" ? profileOf(profiles, name) : undefined;
}
