// Decides who is calling a route, before its body is read.

import type { IncomingHttpHeaders } from "node:http";
import { CountersignError } from "../base/errors.ts";
import type { Settings } from "../base/settings/settings.ts";
import type { Authenticator } from "../identity/authenticator.ts";
import { anonymous, type Caller, hasRole, profileOf } from "../identity/caller.ts";
import type { Freezes } from "../identity/freezes.ts";
import type { Route } from "./route.ts";

/** The key as a value of `Authorization`, whichever header its client puts it in. The first that is sent counts. */
export function authorizationOf(headers: IncomingHttpHeaders): string | undefined {
  const bare = headers["x-api-key"] || headers["api-key"];
  return headers.authorization || (bare ? `Bearer ${bare}` : headers.authorization);
}

export async function admit(
  { authenticator, freezes, settings }: { authenticator: Authenticator; freezes: Freezes; settings: Settings },
  { roles, optionalKey, outlastsStore }: Pick<Route, "roles" | "optionalKey" | "outlastsStore">,
  authorization: string | undefined,
): Promise<Caller> {
  if (roles === "open") return { ...anonymous(), roles: [] };
  if (optionalKey && settings.auth === "optional" && authorization === undefined) return anonymous();
  const caller = await authenticator.authenticate(authorization, outlastsStore);
  profileOf(settings.profiles, caller.profile);
  await freezes.admit(caller);
  if (hasRole(caller, ...roles)) return caller;
  throw new CountersignError(
    "forbidden",
    `This needs the role ${roles.join(" or ")}; the key has ${caller.roles.join(", ")}.`,
  );
}
