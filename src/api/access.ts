// Decides who is calling a route, before its body is read.

import { CountersignError } from "../base/errors.ts";
import type { Settings } from "../base/settings/settings.ts";
import type { Authenticator } from "../identity/authenticator.ts";
import { anonymous, type Caller, hasRole, profileOf } from "../identity/caller.ts";
import type { Route } from "./route.ts";

export async function admit(
  { authenticator, settings }: { authenticator: Authenticator; settings: Settings },
  { roles, optionalKey }: Pick<Route, "roles" | "optionalKey">,
  authorization: string | undefined,
): Promise<Caller> {
  if (roles === "open") return { ...anonymous(), roles: [] };
  if (optionalKey && settings.auth === "optional" && authorization === undefined) return anonymous();
  const caller = await authenticator.authenticate(authorization);
  profileOf(settings.profiles, caller.profile);
  if (hasRole(caller, ...roles)) return caller;
  throw new CountersignError(
    "forbidden",
    `This needs the role ${roles.join(" or ")}; the key has ${caller.roles.join(", ")}.`,
  );
}
