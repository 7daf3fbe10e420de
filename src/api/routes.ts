// Every route of the API.

import type { GroupedRoute } from "./route.ts";
import { approvalRoutes } from "./routes/approvals.ts";
import { chatRoutes } from "./routes/chat.ts";
import { collectionRoutes, keyRoutes } from "./routes/identity.ts";
import { learningRoutes } from "./routes/learning.ts";
import { memoryRoutes } from "./routes/memory.ts";
import { chatMemoryRoutes } from "./routes/memory-chat.ts";
import { metricRoutes } from "./routes/metrics.ts";
import { withDocument } from "./routes/openapi.ts";
import { receiptRoutes } from "./routes/receipts.ts";
import { ruleRoutes } from "./routes/rules.ts";
import { statusRoutes } from "./routes/status.ts";
import { subscribeRoutes } from "./routes/subscribe.ts";

const GROUPS = {
  Chat: chatRoutes,
  Approvals: approvalRoutes,
  Receipts: receiptRoutes,
  "Policy records": learningRoutes,
  Memories: memoryRoutes,
  "Chat memory": chatMemoryRoutes,
  Subscribe: subscribeRoutes,
  Keys: keyRoutes,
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
