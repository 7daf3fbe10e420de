import { CountersignError } from "../base/errors.ts";
import type { Profile } from "../base/settings/profiles.ts";

/** The profile that a key names, if any. A key whose profile is gone is refused, never left ungoverned. */
export function profileOf(profiles: Record<string, Profile>, name: string | null): Profile | undefined {
  if (name === null) return undefined;
  if (Object.hasOwn(profiles, name)) return profiles[name];
  throw new CountersignError("profile_missing", `The key's profile ${JSON.stringify(name)} is not in the settings.`);
}
