// Freezes: make, list and lift.

import { Freeze, type FreezeDeps, FreezeRequest, liftFreeze, listFreezes, makeFreeze } from "../../approvals/freeze.ts";
import { PageOf, PageQuery } from "../../store/page.ts";
import { type Route, route } from "../route.ts";

export function freezeRoutes(deps: FreezeDeps): Route[] {
  return [
    route({
      method: "POST",
      path: "/v1/freezes",
      summary: "Block every call of a principal, profile or tool, and its live holds",
      roles: ["admin"],
      body: FreezeRequest,
      status: 201,
      answers: Freeze,
      handle: ({ caller, body }) => makeFreeze(deps, caller, body),
    }),
    route({
      method: "GET",
      path: "/v1/freezes",
      summary: "List the freezes in force, newest first",
      roles: ["auditor", "approver"],
      query: PageQuery,
      answers: PageOf(Freeze),
      handle: ({ caller, query }) => listFreezes(deps.db, caller.tenant, query),
    }),
    route({
      method: "DELETE",
      path: "/v1/freezes/:id",
      summary: "Lift a freeze",
      roles: ["admin"],
      answers: Freeze,
      handle: ({ caller, id }) => liftFreeze(deps, caller, id),
    }),
  ];
}
