// Every route of the API, and the one that describes them all.

import { AnyObject } from "../base/json/shape.ts";
import type { GroupedRoute } from "./route.ts";
import { approvalRoutes } from "./routes/approvals.ts";
import { budgetRoutes } from "./routes/budgets.ts";
import { chatRoutes } from "./routes/chat.ts";
import { freezeRoutes } from "./routes/freezes.ts";
import { collectionRoutes, keyRoutes } from "./routes/identity.ts";
import { learningRoutes } from "./routes/learning.ts";
import { mcpRoutes } from "./routes/mcp.ts";
import { memoryRoutes } from "./routes/memory.ts";
import { chatMemoryRoutes } from "./routes/memory-chat.ts";
import { messagesRoutes } from "./routes/messages.ts";
import { passThroughRoutes } from "./routes/pass-through.ts";
import { receiptRoutes } from "./routes/receipts.ts";
import { responsesRoutes } from "./routes/responses.ts";
import { ruleRoutes } from "./routes/rules.ts";
import { signInRoutes } from "./routes/sign-in.ts";
import { slackRoutes } from "./routes/slack.ts";
import { standingRoutes } from "./routes/standing.ts";
import { metricRoutes, statusRoutes } from "./routes/status.ts";
import { subscribeRoutes } from "./routes/subscribe.ts";
import { toolRoutes } from "./routes/tools.ts";

function withDocument(others: GroupedRoute[]): GroupedRoute[] {
  let document: Promise<unknown> | undefined;
  const routes: GroupedRoute[] = [
    ...others,
    {
      group: "Status",
      method: "GET",
      path: "/openapi.json",
      summary: "The OpenAPI 3.1 description of every route",
      roles: "open",
      answers: AnyObject({ description: "An OpenAPI document." }),
      handle: () =>
        (document ??= import("./openapi/for-clients.ts").then(({ clientDocument }) => clientDocument(routes))),
    },
  ];
  return routes;
}

const GROUPS = {
  Chat: chatRoutes,
  Responses: responsesRoutes,
  Messages: messagesRoutes,
  Models: passThroughRoutes,
  MCP: mcpRoutes,
  Approvals: approvalRoutes,
  "Standing approvals": standingRoutes,
  Freezes: freezeRoutes,
  Receipts: receiptRoutes,
  Tools: toolRoutes,
  Budgets: budgetRoutes,
  "Policy records": learningRoutes,
  Memories: memoryRoutes,
  "Chat memory": chatMemoryRoutes,
  Subscribe: subscribeRoutes,
  Keys: keyRoutes,
  "Single sign-on": signInRoutes,
  Slack: slackRoutes,
  Collections: collectionRoutes,
  Rules: ruleRoutes,
  Status: statusRoutes,
  Metrics: metricRoutes,
};

type Group = (typeof GROUPS)[keyof typeof GROUPS];

/** All that any group of routes needs. */
export type RouteDeps = [Group] extends [(deps: infer Deps) => unknown] ? Deps : never;

export function routesOf(deps: RouteDeps): GroupedRoute[] {
  return withDocument(
    Object.entries(GROUPS).flatMap(([group, routes]) => routes(deps).map((route) => ({ ...route, group }))),
  );
}
