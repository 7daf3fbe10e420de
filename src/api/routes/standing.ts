// Standing approvals: list and revoke.

import { listStanding, revokeStanding, StandingApproval, StandingQuery } from "../../approvals/standing.ts";
import type { PipelineDeps } from "../../pipeline/deps.ts";
import { PageOf } from "../../store/page.ts";
import { type Route, route } from "../route.ts";

export function standingRoutes(deps: PipelineDeps): Route[] {
  return [
    route({
      method: "GET",
      path: "/v1/standing-approvals",
      summary: "List the live approvals that cover later calls, newest first",
      roles: ["approver", "auditor", "agent"],
      query: StandingQuery,
      answers: PageOf(StandingApproval),
      handle: ({ caller, query }) => listStanding(deps.db, caller, query),
    }),
    route({
      method: "DELETE",
      path: "/v1/standing-approvals/:id",
      summary: "Revoke a standing approval",
      roles: ["approver", "admin"],
      answers: StandingApproval,
      handle: ({ caller, id }) => revokeStanding(deps, caller, id),
    }),
  ];
}
