// What has been charged to the budgets that rules declare.

import { Budget, BudgetQuery, listBudgets } from "../../judge/budgets/list.ts";
import type { Db } from "../../store/database.ts";
import { PageOf } from "../../store/page.ts";
import { type Route, route } from "../route.ts";

export function budgetRoutes({ db }: { db: Db }): Route[] {
  return [
    route({
      method: "GET",
      path: "/v1/budgets",
      summary: "List the budget counters that hold a charge",
      roles: ["auditor", "approver"],
      query: BudgetQuery,
      answers: PageOf(Budget),
      handle: ({ caller, query }) => listBudgets(db, caller.tenant, query),
    }),
  ];
}
