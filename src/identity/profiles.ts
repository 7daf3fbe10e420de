import type { Profile } from "../config/profiles.ts";
import { CountersignError } from "../errors.ts";

/** The profile that a key names, if any. A key whose profile is gone is refused, never left ungoverned. */
export function profileOf(profiles: Record<string, Profile>, name: string | null): Profile | undefined {
  if (name === null) return undefined;
  if (Object.hasOwn(profiles, name)) return profiles[name];
  throw new CountersignError("profile_missing", `The key's profile ${JSON.stringify(name)} is not in the settings.`);
}
