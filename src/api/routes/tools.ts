// The inventory of tools.

import { listTools, listUnjudged } from "../../receipts/inventory/list.ts";
import { ProfileQuery, SeenTool, ToolQuery, UnjudgedRequests } from "../../receipts/inventory/shapes.ts";
import type { Db } from "../../store/database.ts";
import { PageOf } from "../../store/page.ts";
import { type Route, route } from "../route.ts";

export function toolRoutes({ db }: { db: Db }): Route[] {
  return [
    route({
      method: "GET",
      path: "/v1/tools",
      summary: "List the tools that were seen, by name, with their callers and verdicts",
      roles: ["auditor"],
      query: ToolQuery,
      answers: PageOf(SeenTool),
      handle: ({ caller, query }) => listTools(db, caller.tenant, query),
    }),
    route({
      method: "GET",
      path: "/v1/tools/unjudged",
      summary: "Count the observed requests that could not be judged, by cause",
      roles: ["auditor"],
      query: ProfileQuery,
      answers: UnjudgedRequests,
      handle: ({ caller, query }) => listUnjudged(db, caller.tenant, query.profile),
    }),
  ];
}
